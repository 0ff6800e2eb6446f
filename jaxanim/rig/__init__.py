"""Once per photo, on the host: detection, cut-out and filling."""
