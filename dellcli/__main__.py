from dellcli.cli.main import main

main(prog_name="dell")
