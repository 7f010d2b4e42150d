import argparse
import logging
import sys
from pathlib import Path

from tercet_core import InputError, TercetError
from tercet_dispatch.case import load_case
from tercet_dispatch.request.tuned.training.generator import Bank

REQUESTS = 56_000


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the tuned reader's adapter from a phrase bank.")
    parser.add_argument("source", type=Path, help="folder that holds phrases/ and feeder/")
    parser.add_argument("--out", type=Path, help="folder for the adapter (default: SOURCE/adapter)")
    parser.add_argument(
        "--requests", type=int, default=REQUESTS, help="how many to draw (default: %(default)s)"
    )
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.requests < 1:
        raise InputError("--requests: must be at least 1.")
    bank, feeder = Bank(arguments.source / "phrases"), load_case(arguments.source / "feeder")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("tercet").setLevel(logging.INFO)

    from tercet_dispatch.request.tuned.training.loop import train

    out = arguments.out or arguments.source / "adapter"
    card = train(bank, feeder, out, arguments.requests, arguments.seed)
    print(f"{out}: {card.tokens:,} tokens in {card.cpu_seconds:g} CPU seconds, loss {card.final_loss}.")


if __name__ == "__main__":
    try:
        main()
    except TercetError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
