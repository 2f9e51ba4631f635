from surespan.cli import main

main()
