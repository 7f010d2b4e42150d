"""The settings of fine-tuning: its flags, its `--config` file and its form in the Prefect UI."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, field_validator

from tercet_core.config import Out


class TuningOptions(BaseModel):
    """How an adapter is trained."""

    model_config = ConfigDict(title="training", frozen=True, extra="forbid", allow_inf_nan=False)

    epochs: int = Field(default=3, ge=1, le=1000, description="passes over the examples")
    learning_rate: float = Field(default=5e-4, gt=0, le=1, description="of AdamW, before warm-up and decay")
    batch_size: int = Field(default=8, ge=1, description="examples in one step")
    batch_tokens: int = Field(
        default=2048, ge=1, description="most tokens in memory at once; a larger step is accumulated in parts"
    )
    rank: int = Field(default=8, ge=1, le=512, description="of a new adapter's matrices")
    layers: int | None = Field(
        default=None,
        ge=1,
        description="adapt only this many of the last layers, which is quicker (default: all)",
    )
    max_length: int | None = Field(
        default=None, ge=2, description="leave out longer examples, in tokens (default: the model's context)"
    )
    held_out: float = Field(
        default=0.1, ge=0, lt=1, description="share of the prompts to score on, never train on"
    )
    seed: int = Field(default=0, ge=0, lt=2**31, description="the same seed gives the same adapter")


class FinetuneConfig(TuningOptions):
    """Train an adapter on a file of examples."""

    model_config = ConfigDict(title="Fine-tuning")

    data: Path = Field(description="chat examples, as `tercet llm export` writes them")
    model: str = Field(
        default="local/HuggingFaceTB/SmolLM2-135M-Instruct",
        description="local/<Hugging Face name or folder>; an adapter's folder is trained further",
    )
    out: Out = None

    @field_validator("model")
    @classmethod
    def _is_local(cls, model: str) -> str:
        if not model.startswith("local/") or model == "local/":
            raise ValueError(
                "only a model that runs here can be trained. Write local/<Hugging Face name or folder>"
            )
        return model
