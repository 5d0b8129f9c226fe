from looop.cli.main import main

main()
