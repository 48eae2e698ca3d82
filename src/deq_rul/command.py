"""The `deq-rul` command (Kedro reserves the module name `cli`). Each subcommand imports only what it needs."""

import gc
import json
import logging
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from deq_rul.errors import InputError

if TYPE_CHECKING:
    from deq_rul.fleet.lives import Lives
    from deq_rul.predictor import Predictor

PATH = click.Path(path_type=Path)
model_argument = click.argument("model", type=PATH)
files_argument = click.argument("files", nargs=-1, required=True, type=PATH)
level_option = click.option("--level", type=float, help="Confidence level of the intervals [default: 0.95].")


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=Commands)
def main() -> None:
    """Remaining useful life (RUL) of machines, with calibrated intervals."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("deq_rul").setLevel(logging.INFO)


def _open(model: Path, files: tuple[Path, ...], run_to_failure: bool = False) -> tuple["Predictor", "Lives"]:
    gc.disable()  # these imports make a great many objects and no garbage
    from deq_rul.importing.files import read_table
    from deq_rul.predictor import Predictor

    gc.freeze()
    gc.enable()
    predictor = Predictor.load(model)
    return predictor, predictor.histories(read_table(files, predictor.manifest.origin.layout.unit), run_to_failure)


def _print_csv(parts: Iterable[Any]) -> None:
    import pandas as pd

    from deq_rul.spreadsheet import write_csv

    for number, part in enumerate(parts):
        write_csv(pd.DataFrame(part), sys.stdout.buffer, header=not number)


def _run_full(fleet: str, parameters: dict[str, Any], env: str | None = None) -> None:
    logging.captureWarnings(True)  # Kedro's and MLflow's, which are about each other
    logging.getLogger("py.warnings").setLevel(logging.ERROR)
    from deq_rul.integrations.project import run_full

    found = run_full(fleet, parameters, env)
    click.echo(
        f"{fleet}{' (simulated)' if found['simulated'] else ''}, over all rows of the {found['scored_on']}:\n"
        f"  horizon   {found['horizon']:g} (a RUL this long means 'at least')\n"
        f"  RMSE      {found['rmse_all_rows']:.4g}, against {found['rmse_age_only_all_rows']:.4g} from age alone\n"
        f"  coverage  {found['coverage_all_rows']:.1%} for {found['level']:.0%} intervals of mean width "
        f"{found['interval_width_all_rows']:.4g}\n"
        f"  model     data/06_models/{fleet}\n"
        "  report    data/08_reporting/report.html"
    )


@main.command()
def demo() -> None:
    """Fit and assess a small simulated fleet."""
    _run_full("DEMO", {}, "demo")


@main.command()
@files_argument
@click.option("--name", required=True, help="The fleet's name, which names its folders.")
@click.option("--unit", help="Column that names the unit.")
@click.option("--time", help="Column of cycles, hours or dates.")
@click.option("--event", help="Column that marks the units that failed, or 'none'.")
@click.option("--label", help="Column of true RUL, or 'none'.")
@click.option("--condition", "conditions", multiple=True, help="An operating-condition column. Repeatable.")
@click.option("--ignore", multiple=True, help="A column to leave out. Repeatable.")
@click.option("--test", multiple=True, type=PATH, help="Labelled histories to report on. Repeatable.")
@click.option("--horizon", type=float, help="The longest RUL of interest [default: 60% of the median life].")
@click.option("--set", "changes", multiple=True, metavar="KEY=VALUE", help="Any setting, such as seed=7.")
def fit(
    files: tuple[Path, ...],
    name: str,
    test: tuple[Path, ...],
    horizon: float | None,
    changes: tuple[str, ...],
    **columns: Any,
) -> None:
    """Fit a model on FILES: tables of histories, or a folder with a file a unit."""
    from omegaconf import OmegaConf

    data = {"train": [*map(str, files)], "test": [*map(str, test)]} | {k: v for k, v in columns.items() if v}
    settings: Any = OmegaConf.to_container(OmegaConf.from_dotlist(list(changes)))
    _run_full(name, settings | {"data": data} | ({} if horizon is None else {"horizon": horizon}))


@main.command()
@model_argument
@files_argument
@level_option
@click.option("--all-rows", is_flag=True, help="Predict at every row, not only each unit's last.")
@click.option("--risk", "spans", multiple=True, type=float, metavar="SPAN", help="Add the risk of failing within SPAN.")
def predict(model: Path, files: tuple[Path, ...], **options: Any) -> None:
    """Print RUL and its interval for the units in FILES, as CSV."""
    predictor, lives = _open(model, files)
    _print_csv(predictor.predict_in_parts(lives, **options))


@main.command()
@model_argument
@files_argument
@level_option
def evaluate(model: Path, files: tuple[Path, ...], level: float | None) -> None:
    """Print the model's error and coverage on labelled histories, as JSON."""
    predictor, lives = _open(model, files, run_to_failure=True)
    found = predictor.evaluate(lives, level=level)
    click.echo(json.dumps({name: None if value != value else value for name, value in found.items()}, indent=2))


@main.command()
@model_argument
@files_argument
@level_option
@click.option("--lead-time", required=True, type=float, help="Time from ordering a service to getting it.")
@click.option("--failure-cost", required=True, type=float, help="A failure's cost, in planned replacements.")
@click.option(
    "--report",
    type=PATH,
    is_flag=False,
    flag_value="plan.html",
    help="Also write a page [default: plan.html].",
)
def plan(model: Path, files: tuple[Path, ...], level: float | None, report: Path | None, **terms: float) -> None:
    """Print which units to service now, and by when for the rest, as CSV."""
    predictor, lives = _open(model, files)
    table = predictor.plan(lives, level=level, **terms)
    if report is not None:
        from deq_rul.reporting.plan_report import write_plan_report

        write_plan_report(report, predictor, lives, table, level, **terms)
    _print_csv([table])


@main.command()
@model_argument
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", default=5001, show_default=True, type=click.IntRange(1, 65535))
def serve(model: Path, host: str, port: int) -> None:
    """Answer POST /invocations with MLflow's scoring server."""
    from deq_rul.integrations import serving

    sys.exit(serving.serve(model, host, port))
