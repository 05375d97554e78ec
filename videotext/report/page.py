"""Renders a run's report as one HTML file that needs nothing else."""

import base64
import functools
import io
import json
from typing import Any

import jinja2

from videotext.report import sections


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("videotext.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.tests["table"] = lambda section: isinstance(section, sections.Table)
    return environment


def _chart(title: str, series: dict[str, list[tuple[int, float]]]) -> bytes:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.4, 3.3), layout="constrained")
    axes = figure.add_subplot(title=title, xlabel="step")
    for name, points in series.items():
        axes.plot(*zip(*points, strict=True), label=name, marker="." if len(points) < 30 else "")
    axes.legend(frameon=False, fontsize="small")
    axes.spines[["top", "right"]].set_visible(False)
    picture = io.BytesIO()
    figure.savefig(picture, format="svg", metadata={"Date": None})
    return picture.getvalue()


def _curves(lines: list[dict[str, Any]]) -> dict[str, bytes]:
    charts: dict[str, dict[str, list[tuple[int, float]]]] = {}
    for line in lines:
        for key, value in line.items():
            name = key.removeprefix("validation/")
            if key.endswith("loss"):
                title = "Training loss"
            elif name != key and (name.endswith("_f1") or name in ("accuracy", "anls")):
                title = "Validation"
            else:
                continue
            charts.setdefault(title, {}).setdefault(name, []).append((line["step"], value))
    return {title: _chart(title, series) for title, series in charts.items()}


def render(template: str, **values: Any) -> str:
    """One of `templates/`, with every value escaped."""
    html = _templates().get_template(template).render(**values)
    return html.encode(errors="replace").decode()


def render_sections(parts: list[sections.Section]) -> str:
    return render("sections.html.jinja", sections=parts)


def render_run(
    config: dict[str, Any], lines: list[dict[str, Any]], splits: dict[str, str], subset: str = ""
) -> str:
    """`lines` are those of `metrics.jsonl`; `splits` holds `render_sections` of each split."""
    values = {"settings": json.dumps(config, indent=2), "curves": _curves(lines), "splits": splits}
    return render("run.html.jinja", config=config, subset=subset, **values)
