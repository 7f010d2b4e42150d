"""`tercet dispatch`. The solver and the report are imported only once a command runs."""

import argparse
import json
import logging
import re
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from tercet_core import InputError
from tercet_core.commands.jobs import UNMET
from tercet_core.commands.parsers import Commands, add_command
from tercet_core.config import add_settings, config_from
from tercet_core.jobs import Lazy, Package
from tercet_core.terminal import without_controls
from tercet_dispatch.config import ConsoleConfig, DispatchConfig, ReadConfig
from tercet_dispatch.errors import OverloadError
from tercet_dispatch.jobs import BENCH, DISPATCH

if TYPE_CHECKING:
    from tercet_dispatch.case import Case
    from tercet_dispatch.language import Choice, QuestionError

logger = logging.getLogger("tercet.dispatch")

TEMPLATE = "case.xlsx"
_NEW_CASE = "a new folder, or a new workbook if the name ends in .xlsx"
_FIGURES = """\
{case}: {buses} buses, {lines} lines, {devices} devices, {steps} steps.
At nominal load ({load_kw:,.1f} kW, {load_kvar:,.1f} kvar) with {off} off:
  losses {loss_kw:,.2f} kW
  lowest voltage {min_voltage:.4f} p.u., at bus {min_voltage_bus}
  largest current {max_current_a:,.1f} A"""
_OPENDSS_FIGURES = """\
{case}: {buses} buses with {nodes} nodes, {lines} lines, {devices} devices, \
{controls} controls, {steps} steps.
At nominal load ({load_kw:,.1f} kW, {load_kvar:,.1f} kvar) with {off} off, and controls where they start:
  losses {loss_kw:,.3f} kW (OpenDSS: {opendss_loss_kw:,.3f})
  lowest voltage {min_voltage:.4f} p.u., at node {min_voltage_bus} (OpenDSS: {opendss_min_voltage:.4f})
  largest current {max_current_a:,.1f} A"""


def _add_commands(group: Commands) -> None:
    parser = add_command(group, "serve", "open the operator's console, for a browser", _serve, "[options]")
    add_settings(parser, ConsoleConfig, None)

    summary = "plan the rest of an earlier run afresh, from what was measured"
    parser = add_command(
        group, "replan", summary, _replan, "RUN --at TIME [--set NAME.COLUMN=VALUE ...] [options]"
    )
    parser.add_argument("earlier", metavar="RUN", help="the earlier run's folder")
    parser.add_argument(
        "--at", required=True, metavar="TIME", help="the start of the first step to plan, such as 14:00"
    )
    parser.add_argument(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME.COLUMN=VALUE",
        help="what was measured or has changed, such as bess1.soc_init=0.4 (default: all went as planned)",
    )
    parser.add_argument(
        "--case", metavar="CASE", help="with newer forecasts (default: the run's own, read again)"
    )
    parser.add_argument("--out", metavar="DIR", help=DispatchConfig.model_fields["out"].description)

    parser = add_command(group, "compare", "say what changed between two runs", _compare, "RUN RUN")
    parser.add_argument("runs", nargs=2, metavar="RUN", help="a run's folder")

    summary = "say why a schedule is as it is: the limits that bind, and what each costs"
    parser = add_command(group, "why", summary, _why, 'RUN ["QUESTION"] [options]')
    parser.add_argument("run", metavar="RUN", help="the run's folder")
    example = 'such as "why is dg1 running at 19:00?" (default: list the limits that bind)'
    parser.add_argument("question", nargs="*", metavar="QUESTION", help=example)
    parser.add_argument("--case", metavar="CASE", help="the run's case, if it has been moved or changed")

    summary = "print a request's spec as JSON, and solve nothing"
    parser = add_command(group, "read", summary, _read, '"REQUEST" (--case CASE | --after RUN) [options]')
    add_settings(parser, ReadConfig, "request")

    summary = "check a case, and run its power flow at nominal load with controllable devices off"
    parser = add_command(group, "check", summary, _check, "CASE [options]")
    parser.add_argument("case", metavar="CASE", help=ReadConfig.model_fields["case"].description)
    parser.add_argument("--date", help=ReadConfig.model_fields["date"].description)
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")

    summary = "choose the open points: for least loss, or to restore most load after a fault"
    parser = add_command(group, "switch", summary, _switch, "CASE [--fault LINE ...] [options]")
    parser.add_argument("case", metavar="CASE", help=ReadConfig.model_fields["case"].description)
    parser.add_argument(
        "--fault", nargs="+", action="extend", default=[], metavar="LINE", help="lines that are out"
    )
    parser.add_argument(
        "--load", type=float, default=1.0, metavar="SHARE", help="of nominal load (default: 1)"
    )
    lowest = "the lowest voltage allowed (default: the case's, or today's lowest if that is less)"
    parser.add_argument("--voltage-min", type=float, metavar="PU", help=lowest)

    summary = "turn an OpenDSS, MATPOWER, pandapower or Excel file into a case"
    parser = add_command(group, "import", summary, _import, "FILE --out DIR [--date DATE]")
    parser.add_argument("file", metavar="FILE", help="a .dss, .m, .json or .xlsx file, or any other case")
    parser.add_argument("--out", required=True, metavar="DIR", help=_NEW_CASE)
    parser.add_argument("--date", help=ReadConfig.model_fields["date"].description)

    parser = add_command(group, "init", "write a small case to type your own over", _init, "[FILE]")
    parser.add_argument("file", nargs="?", metavar="FILE", help=f"{_NEW_CASE} (default: {TEMPLATE})")
    parser.add_argument("--out", metavar="FILE", help="the same as FILE")


def ask(doubt: "QuestionError") -> "Choice":
    """Only a terminal is asked. A script is given the ready requests."""
    from tercet_dispatch.dialogue import UnansweredError

    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        raise doubt
    choices = {str(number): choice for number, choice in enumerate(doubt.choices, 1)}
    lines = [f'"{doubt.words}": {doubt.question}', *(f"  {n}. {each.answer}" for n, each in choices.items())]
    print(without_controls("\n".join(lines)), file=sys.stderr)
    with suppress(KeyboardInterrupt):
        while True:
            print("Type a number, or Enter to stop: ", end="", file=sys.stderr, flush=True)
            if (typed := sys.stdin.readline().strip().rstrip(".")) in choices:
                return choices[typed]
            if not typed:
                break
    print(file=sys.stderr)
    raise UnansweredError("the question was not answered, so nothing was planned.")


def _serve(arguments: argparse.Namespace) -> int:
    from tercet_dispatch.console.server import serve

    return serve(config_from(arguments, ConsoleConfig))


def _replan(arguments: argparse.Namespace) -> int:
    from tercet_dispatch.api import replan

    values: dict[str, dict[str, float | str]] = {}
    for given in arguments.set:
        if not (match := re.fullmatch(r"(.+)\.(\w+) ?= ?(.*)", given)):
            raise InputError(f"--set: {given!r:.60} is not NAME.COLUMN=VALUE, such as bess1.soc_init=0.4.")
        name, column, value = match.groups()
        is_number = re.fullmatch(r"-?\d+(\.\d+)?", value) and column != "bus"
        values.setdefault(name, {})[column] = float(value) if is_number else value
    result = replan(arguments.earlier, at=arguments.at, set=values, case=arguments.case, out=arguments.out)
    print(result)
    return UNMET if result.explanation else 0


def _compare(arguments: argparse.Namespace) -> int:
    from tercet_dispatch.api import compare

    print(compare(*arguments.runs))
    return 0


def _why(arguments: argparse.Namespace) -> int:
    from tercet_dispatch.api import why

    print(why(arguments.run, " ".join(arguments.question), case=arguments.case))
    return 0


def _read(arguments: argparse.Namespace) -> int:
    config = config_from(arguments, ReadConfig)

    from tercet_dispatch.comparison import amendments, said
    from tercet_dispatch.job import read_only, require_whole
    from tercet_dispatch.report.summary import reading_text
    from tercet_dispatch.spec import pose
    from tercet_dispatch.stored import stored_run

    reading, case = read_only(config, ask=ask)
    require_whole(reading)
    lines = [reading_text(reading, pose(case, reading.spec))]
    if config.after:
        changed = amendments(said(stored_run(config.after).spec), said(reading.spec)) or ["Nothing."]
        lines += [f"Changed since {config.after}:", *(f"  - {line}" for line in changed)]
    print(without_controls("\n".join(lines)), file=sys.stderr)
    print(json.dumps(reading.spec.to_json(), indent=2))
    return 0


def _check(arguments: argparse.Namespace) -> int:
    from tercet_dispatch.case import load_case

    case = load_case(arguments.case, date=arguments.date)
    print(json.dumps(_figures(case), indent=2) if arguments.json else _in_words(case))
    return 0


def _switch(arguments: argparse.Namespace) -> int:
    from tercet_dispatch.switching import switch

    found = switch(
        arguments.case, faults=arguments.fault, load=arguments.load, voltage_min=arguments.voltage_min
    )
    print(without_controls(str(found)))
    return UNMET if found.after.breach else 0


def _import(arguments: argparse.Namespace) -> int:
    from tercet_dispatch.case import import_case

    return _report_saved(import_case(arguments.file, arguments.out, date=arguments.date))


def _init(arguments: argparse.Namespace) -> int:
    from tercet_dispatch.case.storage import write_template

    if arguments.file and arguments.out:
        raise InputError("give the new case's name once: as FILE, or with --out.")
    return _report_saved(write_template(arguments.file or arguments.out or TEMPLATE))


def _report_saved(case: "Case") -> int:
    print(f"Wrote {case.folder}.", flush=True)
    try:
        print(_in_words(case))
    except OverloadError as error:  # the case is saved, and its devices may yet carry it
        logger.warning("%s", error)
    return 0


def _figures(case: "Case") -> dict[str, Any]:
    from tercet_dispatch.verify import nominal_figures

    sizes = {"buses": case.buses, "lines": case.lines, "devices": case.devices, "steps": case.starts}
    figures = nominal_figures(case)
    if case.phased:
        from tercet_dispatch.verify.opendss import nominal_flow

        flow = nominal_flow(case)
        sizes |= {"buses": (*case.phased.phases,), "nodes": case.buses, "controls": case.controls}
        figures |= {"opendss_loss_kw": flow.loss_kw.item(), "opendss_min_voltage": flow.voltage.min().item()}
    return {"case": case.name, **{what: len(items) for what, items in sizes.items()}, **figures}


def _in_words(case: "Case") -> str:
    off = "devices" if all(device.controllable for device in case.devices) else "only controllable devices"
    return (_OPENDSS_FIGURES if case.phased else _FIGURES).format(off=off, **_figures(case))


PACKAGE = Package(
    "turn a plain-language request into a checked schedule",
    [DISPATCH, BENCH],
    _add_commands,
    checks={"solver": Lazy("tercet_dispatch.doctor:check_solver")},
)
