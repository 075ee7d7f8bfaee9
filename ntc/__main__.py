from ntc.cli import main

main()
