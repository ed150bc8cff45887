from snellen.cli.main import main

main()
