from vpnbench.cli.app import main

main()
