import json
import re

from tercet_core.cli import main


def test_the_extractor_asks_for_a_reading_and_not_for_the_models_reasoning(endpoint, capsys):
    """Anthropic refuses a prompt, schema or example that asks for reasoning in the reply."""
    endpoint.reply(json.dumps({"said": [{"quote": "Least loss", "sentences": "Minimise line losses."}]}))
    model = ["--model", "openai/scripted", "--api-base", endpoint.url]
    assert main(["dispatch", "read", "Least loss", "--case", "valley", *model]) == 0
    assert '"loss"' in capsys.readouterr().out
    [asked] = endpoint.requests
    assert not re.search(r"reasoning|think|step by step", json.dumps(asked), re.IGNORECASE)
