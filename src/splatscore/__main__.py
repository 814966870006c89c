"""`python -m splatscore`."""

from splatscore.cli.main import main

raise SystemExit(main())
