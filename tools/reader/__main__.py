"""Train the tuned reader on `datasets/requests`, and put it in the package."""

import argparse
import logging
from pathlib import Path

from reader import corpus
from reader.examples import examples
from reader.export import export
from reader.learning import train
from tercet_dispatch.language.tuned.network import FOLDER

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--epochs", type=int, default=6)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--out", type=Path, default=FOLDER)
arguments = parser.parse_args()
logging.basicConfig(format="%(message)s")
logging.getLogger("tercet.reader").setLevel(logging.INFO)

entries = corpus.for_training()
made = [example for entry in entries for example in examples(entry, corpus.feeder(entry["case"]))]
network = train(made, arguments.epochs, arguments.seed)
export(network, arguments.out, examples=len(made), epochs=arguments.epochs, seed=arguments.seed)
