from jaxanim.cli.main import main

raise SystemExit(main())
