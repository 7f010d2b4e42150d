"""Fill a system's template, which extends `page.html`. Every value is escaped unless it is `Markup`."""

from pathlib import Path
from typing import Any


def render_page(template: Path, **variables: Any) -> str:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader([template.parent, Path(__file__).parent]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template.name).render(variables)
