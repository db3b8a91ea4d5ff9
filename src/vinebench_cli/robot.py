"""The entry point of `vinebench` on a robot: an export's wheel has the dependencies of `predict` alone."""

from vinebench_cli.app import launch, new_app
from vinebench_cli.commands.predict import predict


def main() -> None:
    app = new_app()
    app.callback(help="Run a model that vinebench exported.", no_args_is_help=True)(lambda: None)
    app.command()(predict)
    launch(app)
