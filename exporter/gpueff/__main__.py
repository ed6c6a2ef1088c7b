from gpueff.cli.main import main

main()
