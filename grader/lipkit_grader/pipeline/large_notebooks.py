"""A bound on the size of the notebooks that are parsed, since grading makes several copies of one.

Large notebooks hold pasted photographs, and pages show those at a reduced size in any case.
"""

import re
from collections.abc import Mapping

from lipkit.notebook.exceptions import UngradableSubmissionError
from lipkit.notebook.limits import MEGABYTE
from lipkit.notebook.reader import is_notebook_file

from ..rendering.images import decode_base64, make_data_url
from ..submissions.archive import SNIFF_BYTES

MAX_PARSED_BYTES = 100 * MEGABYTE
# Matches the MIME type and base64 data of an attachment, an output or a data URL.
IMAGE_PATTERN = re.compile(
    rb'image/(?:png|jpeg|gif|webp)(?P<separator>"\s*:[\s[]*"|;base64,)'
    rb"(?P<data>[A-Za-z0-9+/=]{1000000,%d})(?![A-Za-z0-9+/=])" % MAX_PARSED_BYTES
)


def reduce_large_notebooks(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return `files` with the images of each notebook above MAX_PARSED_BYTES downscaled.

    Raise `UngradableSubmissionError` if a notebook is still above that size.
    """
    reduced_files = dict(files)
    for path, content in files.items():
        if len(content) > MAX_PARSED_BYTES and is_notebook_file(path, content[:SNIFF_BYTES]):
            reduced_files[path] = IMAGE_PATTERN.sub(_downscale_match, content)
            if len(reduced_files[path]) > MAX_PARSED_BYTES:
                raise UngradableSubmissionError(
                    f"{path} is larger than {MAX_PARSED_BYTES // MEGABYTE} MB even with its images "
                    "downscaled; clear its outputs in submitted/, and grade again"
                )
    return reduced_files


def _downscale_match(match: re.Match[bytes]) -> bytes:
    data_url = make_data_url(decode_base64(match["data"].decode()))
    if data_url is None:
        return match[0]
    return data_url.removeprefix("data:").encode().replace(b";base64,", match["separator"], 1)
