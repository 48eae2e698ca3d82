"""The `deq-rul` command (Kedro reserves the module name `cli`). Each subcommand imports only what it needs."""

import atexit
import gc
import json
import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from deq_rul.errors import InputError, plain_cause

if TYPE_CHECKING:
    import pandas as pd

    from deq_rul.predictor import Context, Predictor

logger = logging.getLogger(__name__)

PATH = click.Path(path_type=Path)
# Imports and pandas make a great many objects and little garbage. Python's 700 spends a sixth of a short run looking.
OBJECTS_BETWEEN_COLLECTIONS = 200_000


def _together(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


files_argument = click.argument("files", nargs=-1, required=True, type=PATH)
level_option = click.option("--level", type=float, help="Confidence level of the intervals [default: 0.95].")
table_options = _together(
    click.option("--log", multiple=True, type=PATH, help="A maintenance log or a list of work orders. Repeatable."),
    click.option("--attributes", multiple=True, type=PATH, help="An asset register, with a row for each asset."),
)
description_options = _together(
    files_argument,
    table_options,
    click.option("--failure", multiple=True, metavar="VALUE", help="A kind of entry that is a failure. Repeatable."),
    click.option("--renewal", multiple=True, metavar="VALUE", help="A kind that is a planned renewal. Repeatable."),
    click.option("--threshold", metavar="LIMIT", help='Where a life ends, such as "capacity<=0.88".'),
    click.option("--age", metavar="COL", help="Column with an hour meter, an install date or a running flag."),
    click.option("--every", metavar="SPAN", help="Summarise the rows over this span, such as 1D."),
    click.option("--unit", metavar="COL", help="Column that names the unit."),
    click.option("--time", metavar="COL", help="Column of cycles, hours or dates."),
    click.option("--event", metavar="COL", help="Column that marks the units that failed, or 'none'."),
    click.option("--label", metavar="COL", help="Column of true RUL, or 'none'."),
    click.option("--condition", "conditions", multiple=True, metavar="COL", help="An operating condition. Repeatable."),
    click.option("--ignore", multiple=True, metavar="COL", help="A column to leave out. Repeatable."),
    click.option("--layout", type=PATH, help="A layout file from `deq-rul inspect`, which is taken as it is."),
)
in_service_options = _together(
    click.argument("model", type=PATH),
    files_argument,
    table_options,
    click.option(
        "--age",
        type=_number_or_text,
        metavar="COL",
        help="Column with an hour meter, an install date or a running flag; or the age at each unit's first row.",
    ),
    click.option("--as-of", metavar="TIME", help="The moment to answer for. Later rows are left out."),
    click.option("-o", "--output", type=PATH, help="Write to this file in place of printing."),
)
cost_options = _together(
    click.option(
        "--lead-time",
        required=True,
        type=_number_or_text,
        metavar="SPAN",
        help="Time from ordering a service to getting it, or the attribute that holds it.",
    ),
    click.option(
        "--failure-cost",
        required=True,
        type=_number_or_text,
        metavar="COST",
        help="A failure's cost in planned replacements, or the attribute that holds it.",
    ),
)


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            raise click.ClickException(plain_cause(error) or str(error)) from None


@click.group(cls=Commands)
@click.version_option(package_name="deq-rul", prog_name="deq-rul")
def main() -> None:
    """Remaining useful life (RUL) of machines, with calibrated intervals."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("deq_rul").setLevel(logging.INFO)
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # or the interpreter goes through every object again as it exits


def _data(files: Sequence[Path], description: dict[str, Any]) -> dict[str, Any]:
    """The flags that were given, as a fleet's `data` parameters."""
    given = {name: value for name, value in (description | {"train": files}).items() if value}
    return dict(json.loads(json.dumps(given, default=str)))


def _refuse_to_overwrite(target: Path | None, inputs: Iterable[Path]) -> None:
    if target is None or not target.exists():
        return
    for each in inputs:
        if each.exists() and (target.samefile(each) or each.resolve() in target.resolve().parents):
            raise InputError(f"{target} is one of the inputs. Name another file to write.")


def _open(
    model: Path,
    files: Sequence[Path],
    log: Sequence[Path],
    attributes: Sequence[Path],
    output: Path | None,
    **context: Any,
) -> tuple["Predictor", "pd.DataFrame", "Context"]:
    """The arguments of `in_service_options`, as a model, its readings and their context."""
    from deq_rul.importing.files import read_table
    from deq_rul.predictor import Context, Predictor

    _refuse_to_overwrite(output, [model, *files, *log, *attributes])
    predictor = Predictor.load(model)
    unit = predictor.model.fleet.layout.unit
    readings = read_table(files, unit)
    return (
        predictor,
        readings,
        Context(
            log=read_table(log, unit) if log else None,
            attributes=read_table(attributes, unit) if attributes else None,
            age=context["age"],
            as_of=context["as_of"],
        ),
    )


@contextmanager
def _stream(output: Path | None) -> Iterator[IO[bytes]]:
    """Standard output, or a file that is replaced only once it is whole."""
    from deq_rul.storage import replacing

    if output is None:
        yield sys.stdout.buffer
    elif output.exists() and not output.is_file():  # a pipe or a device, which must not be replaced
        with output.open("wb") as device:
            yield device
    else:
        with replacing(output.resolve()) as scratch, scratch.open("wb") as file:
            yield file


def _write_csv(parts: Iterable[Any], output: Path | None) -> None:
    import pandas as pd

    from deq_rul.spreadsheet import write_csv

    with _stream(output) as stream:
        for number, part in enumerate(parts):
            write_csv(pd.DataFrame(part), stream, header=not number)


def _write_json(values: Any, output: Path | None) -> None:
    from pydantic_core import to_json

    with _stream(output) as stream:
        stream.write(to_json(values, indent=2, inf_nan_mode="null", fallback=lambda value: value.tolist()) + b"\n")


@main.command()
def demo() -> None:
    """Fit and assess a small simulated fleet."""
    from deq_rul.integrations.project import run_full

    run_full("DEMO", {}, "demo")


@main.command()
@description_options
def inspect(files: Sequence[Path], **description: Any) -> None:
    """Print how FILES are understood, as a layout file to edit and give to `fit --layout`."""
    from deq_rul.config import validated
    from deq_rul.importing import sources

    click.echo(sources.inspect(validated(sources.Source, _data(files, description) | {"name": "fleet"})))


@main.command()
@click.option("--name", required=True, help="The fleet's name, which names its folders.")
@description_options
@click.option("--test", multiple=True, type=PATH, help="Labelled histories to report on. Repeatable.")
@click.option("--horizon", type=float, help="The longest RUL of interest [default: 60% of the median life].")
@click.option("--set", "changes", multiple=True, metavar="KEY=VALUE", help="Any setting, such as seed=7.")
def fit(files: Sequence[Path], name: str, horizon: float | None, changes: Sequence[str], **description: Any) -> None:
    """Fit a model on FILES: tables of readings, or a folder with a file for each unit."""
    from omegaconf import OmegaConf
    from yaml import YAMLError

    from deq_rul.config import merge
    from deq_rul.integrations.project import run_full

    try:
        settings: Any = OmegaConf.to_container(OmegaConf.from_dotlist(list(changes)))
    except YAMLError as error:
        raise InputError(f"--set takes KEY=VALUE, with the value in YAML: {error}") from None
    flags = {"data": _data(files, description)} | ({} if horizon is None else {"horizon": horizon})
    run_full(name, merge(settings, flags))


@main.command()
@in_service_options
@level_option
@click.option("--all-rows", is_flag=True, help="Predict at every row, not only each unit's last.")
@click.option("--risk", multiple=True, metavar="SPAN", help="Add the risk of failing within SPAN. Repeatable.")
@click.option("--uncapped", is_flag=True, help="Add the whole remaining life, past the horizon.")
def predict(level: float | None, all_rows: bool, risk: Sequence[str], uncapped: bool, **inputs: Any) -> None:
    """Print RUL and its interval for the units in FILES, as CSV."""
    predictor, readings, context = _open(**inputs)
    lives = predictor.lives(readings, **context)
    del readings  # which may be most of the memory
    parts = predictor.predict_in_parts(lives, level=level, all_rows=all_rows, spans=risk, uncapped=uncapped)
    _write_csv(parts, inputs["output"])


@main.command()
@in_service_options
@level_option
def evaluate(level: float | None, **inputs: Any) -> None:
    """Print the model's error and coverage on labelled histories, as JSON."""
    predictor, readings, context = _open(**inputs)
    _write_json(predictor.evaluate(readings, level=level, **context), inputs["output"])


@main.command()
@in_service_options
@cost_options
@level_option
@click.option("--capacity", type=click.IntRange(1), help="The services that the shop can do in each --period.")
@click.option(
    "--period", metavar="SPAN", type=_number_or_text, help="The span that --capacity counts over, such as 1W."
)
@click.option("--report", type=PATH, is_flag=False, flag_value="plan.html", help="Also write a page [plan.html].")
def plan(report: Path | None, **given: Any) -> None:
    """Print which units to service, by when and why, as CSV."""
    terms = {name: given.pop(name) for name in ("lead_time", "failure_cost", "level", "capacity", "period")}
    _refuse_to_overwrite(report, [given["model"], *given["files"], *given["log"], *given["attributes"]])
    predictor, readings, context = _open(**given)
    lives = predictor.present_lives(readings, **context)
    table = predictor.plan(lives, **terms)
    drift = predictor.drift(lives)
    logger.info(drift.summary)
    if report is not None:
        from deq_rul.reporting.plan_report import write_plan_report

        source = ", ".join(file.name for file in given["files"])
        write_plan_report(report, predictor, lives, table, source=source, drift=drift, **terms)
    _write_csv([table], given["output"])


@main.command()
@in_service_options
@click.option("--within", required=True, multiple=True, metavar="SPAN", help="A span, such as 30 or 4W. Repeatable.")
@click.option("--by", metavar="ATTRIBUTE", help="Also count for each value of this attribute.")
@click.option("--level", default=0.9, show_default=True, help="Confidence level of the intervals.")
def forecast(within: Sequence[str], by: str | None, level: float, **inputs: Any) -> None:
    """Print how many of the units will fail within each span, as CSV."""
    predictor, readings, context = _open(**inputs)
    _write_csv([predictor.forecast(readings, within=within, level=level, by=by, **context)], inputs["output"])


@main.command()
@in_service_options
@click.option("--since", required=True, metavar="TIME", help="Replay the advice from this moment on.")
@cost_options
@level_option
@click.option(
    "--against", type=PATH, metavar="MODEL", help="Compare with this model, on lives that neither trained on."
)
@click.option("--track/--no-track", default=None, help="Log to MLflow [default: if there is a store to log to].")
def audit(against: Path | None, track: bool | None, **given: Any) -> None:
    """Print how the model's advice would have turned out, as JSON."""
    from deq_rul.integrations import store

    terms = {name: given.pop(name) for name in ("since", "lead_time", "failure_cost", "level")}
    predictor, readings, context = _open(**given)
    other = None if against is None else type(predictor).load(against)
    outcome = predictor.audit(readings, against=other, **terms, **context)
    _write_json(outcome, given["output"])
    if store.exists(Path.cwd()) if track is None else track:
        from deq_rul.integrations.runs import log_audit

        log_audit(Path.cwd(), predictor, outcome, terms)


@main.command()
@click.argument("model", type=PATH)
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", default=5001, show_default=True, type=click.IntRange(1, 65535))
def serve(model: Path, host: str, port: int) -> None:
    """Answer POST /invocations over HTTP, in MLflow's scoring protocol."""
    from deq_rul.integrations import server
    from deq_rul.predictor import Predictor

    server.serve(Predictor.load(model), host, port)


@main.command()
@click.option("--port", default=5000, show_default=True, type=click.IntRange(0, 65535), help="0 takes any free one.")
@click.option("--browser/--no-browser", default=True, help="Open the page in a browser [default].")
def compare(port: int, browser: bool) -> None:
    """Open MLflow on each fleet's newest fit, side by side, with its telemetry off."""
    from deq_rul.integrations.browse import browse

    browse(Path.cwd(), port, browser)
