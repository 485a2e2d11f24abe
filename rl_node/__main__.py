from rl_node.cli.main import main

main()
