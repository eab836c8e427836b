from tilewave.cli.main import main

main(prog_name="tilewave")
