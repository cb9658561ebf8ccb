from facesieve.cli import main

main()
