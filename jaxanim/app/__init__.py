"""The local pages: the live one, and the preference study."""
