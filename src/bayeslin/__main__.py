from bayeslin._cli import program

raise SystemExit(program())
