"""Tests that a very large notebook is reduced before it is parsed, or else held."""

import base64
import io
import json

import numpy as np
from PIL import Image

from lipkit.notebook.limits import MEGABYTE
from lipkit_grader.pipeline import large_notebooks
from lipkit_grader.rendering import images
from tests.support.tiny_assignment import make_notebook_json


def test_large_images_are_downscaled_and_other_large_notebooks_are_held(instructor, monkeypatch):
    monkeypatch.setattr(large_notebooks, "MAX_PARSED_BYTES", MEGABYTE)
    monkeypatch.setattr(images, "DOWNSCALED_SIDE_PIXELS", 100)
    buffer = io.BytesIO()
    pixels = np.random.default_rng(0).integers(256, size=(500, 600, 4), dtype=np.uint8)
    Image.fromarray(pixels).save(buffer, "PNG", compress_level=0)
    image_data = base64.b64encode(buffer.getvalue()).decode()
    attached = json.loads(make_notebook_json(proof="![](attachment:a.png)"))
    attached["cells"][-1]["attachments"] = {"a.png": {"image/png": image_data}}
    rows = instructor.grade_submissions(
        attached=json.dumps(attached),
        damaged=make_notebook_json(proof=f"![](data:image/png;base64,{'A' * 2 * MEGABYTE})"),
        inline=make_notebook_json(proof=f"![](data:image/png;base64,{image_data})"),
    )
    assert [row["status"] for row in rows.values()] == ["graded", "held", "graded"]
    assert "larger than 1 MB" in rows["damaged"]["notes"]
    assert json.dumps(attached).encode() in instructor.read_attempt_files("attached")
    with instructor.open_store() as store:
        nb = store.read_notebook("attached", store.get_record("attached").notebook_key)
    content = base64.b64decode(nb.cells[-1].attachments["a.png"]["image/jpeg"])
    assert Image.open(io.BytesIO(content)).height < 100
