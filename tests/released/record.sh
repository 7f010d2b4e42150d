#!/bin/sh
# Store one small run of each kind, as this release writes it: tests/released/record.sh VERSION
set -e
here=$(cd "$(dirname "$0")" && pwd)
out="$here/$1"
mkdir "$out"
cd "$(mktemp -d)"
export TERCET_MODEL=
head -n 4 "$here/../../datasets/requests/examples.jsonl" > examples.jsonl

trial="CartPole-v1 --steps 256 --episodes 1"
search="$trial --candidates 2 --rungs 1 --fresh-seeds 2 --workers 1"
grid="l2rpn_case14_sandbox --danger 0.85"
tercet dispatch run "Least losses at 7 pm" --case railway --out dispatch
tercet dispatch bench --requests dev --only dev-valley-03 --out dispatch-bench
tercet evolve train $trial --out evolve-train
tercet evolve search $search --out evolve-search
tercet evolve study $search --out evolve-study
tercet coach train $grid --steps 20 --horizon 8 --batch-size 16 --max-steps 5 --out coach-train
tercet coach evaluate $grid --agent reconnect --max-steps 5 --out coach-evaluate
tercet coach compare $grid --overloads 2 --proposers rule screen --out coach-compare
tercet coach drill l2rpn_neurips_2020_track1 --passes 1 --max-steps 30 --every 6 --horizon 8 --out coach-drill
tercet coach study $grid --arms reconnect --seeds 2 --max-steps 5 --workers 1 --out coach-study
tercet llm finetune examples.jsonl --epochs 1 --rank 1 --layers 1 --held-out 0.25 --out llm-finetune

find . -name run.json -exec sed -i 's|"started_in": ".*"|"started_in": null|' {} +
for run in */; do
  tar --create --xz --owner 0 --group 0 --numeric-owner --file "$out/${run%/}.tar.xz" "${run%/}"
done
