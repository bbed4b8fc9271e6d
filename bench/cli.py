"""The command line of `scripts/bench`."""

import argparse

from servers.system import ServiceError

from . import report, tools
from .measure import Result, measure
from .model import BenchError, all_workloads


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> int:
    known = all_workloads()
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="Time sprag beside its peers, and check that the outputs agree.",
        epilog="SPRAG_BIN names a binary to use in place of a release build.",
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="WORKLOAD", help="all by default")
    add("--rows", type=positive, help="in place of each workload's own number")
    add("--runs", type=positive, default=5, help="of each contender; 5 by default")
    add("--list", action="store_true", help="name the workloads")
    add("--report", action="store_true", help="print saved results; run nothing")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"unknown workload {unknown[0]}; choose from {', '.join(known)}")
    chosen = [known[name] for name in options.names or known]
    if options.list:
        for workload in chosen:
            print(f"{workload.name:28}{workload.rows:>12,}  {workload.summary}")
        return 0

    results: list[Result] = []
    binary = None
    for workload in chosen:
        rows = options.rows if options.rows and workload.scalable else workload.rows
        if options.report:
            if saved := report.load(workload.name, rows):
                results.append(saved)
            else:
                tools.say(f"{workload.name} has no saved result for {rows:,} rows")
            continue
        try:
            binary = binary or tools.sprag()
            tools.say(f"{workload.name}, {rows:,} rows")
            results.append(measure(workload, rows, options.runs, binary))
            report.save(results[-1])
        except (BenchError, ServiceError, OSError) as error:
            tools.say(f"{workload.name}: {error}")
            if binary is None:
                break
    if results:
        print(report.table(results))
    return 0 if len(results) == len(chosen) else 1
