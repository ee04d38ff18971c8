from bayeslin._cli import main

raise SystemExit(main())
