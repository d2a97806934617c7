from aiekit.cli.main import run

run()
