from k4jetclus.cli import main

main()
