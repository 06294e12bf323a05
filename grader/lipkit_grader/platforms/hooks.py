"""`configure`, which nbgrader_config.py calls to make nbgrader's commands use lipkit's grader."""

import glob
import sys
from pathlib import Path

import nbgrader.apps.api
import nbgrader.apps.autogradeapp
import nbgrader.apps.validateapp
import nbgrader.server_extensions.validate_assignment.handlers
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config

from ..authoring.preprocessors import CLEAR_ANSWERS_PREPROCESSORS, CLEAR_HIDDEN_TESTS_PREPROCESSORS
from ..gradebook.database import add_alembic_to_path
from .formgrader import configure_formgrader
from .nbgrader_apps.autograde import ConfinedAutograde, UnconfinedAutogradeGuard
from .nbgrader_apps.export import GradeTableExportPlugin
from .nbgrader_apps.feedback import FeedbackExporter, ReleaseFeedback
from .nbgrader_apps.generate import (
    AddCourseSettings,
    ReleaseBuiltAssignment,
    RequireBuilt,
    SyncAssignment,
)
from .nbgrader_apps.validate import CheckValidator


def configure(c: Config, root: Path) -> None:
    """Add to `c` the nbgrader settings for the course whose solutions/ and course/ are in `root`.

    This also replaces the `Autograde` and `Validator` classes in nbgrader's modules.
    """
    add_alembic_to_path()
    root = root.resolve()
    if str(root) not in sys.path:
        sys.path.append(str(root))  # so that a plug-in beside nbgrader_config.py can be imported
    c.CourseDirectory.root = str(root)
    c.CourseDirectory.course_id = "lipkit"
    c.CourseDirectory.source_directory = "solutions"
    c.CourseDirectory.release_directory = "course"
    # A release must copy no file from a solution's directory; `SyncAssignment` adds the data files.
    # Patterns that include a directory do not match in the exchange, which must copy every file.
    solutions_directory = Path(glob.escape(str(root / "solutions")))
    solution_patterns = [str(solutions_directory / "*" / pattern) for pattern in ("*", ".*")]
    c.CourseDirectory.ignore = [*CourseDirectory().ignore, *solution_patterns]

    preprocessors = [
        RequireBuilt,
        *CLEAR_ANSWERS_PREPROCESSORS,
        SyncAssignment,
        *CLEAR_HIDDEN_TESTS_PREPROCESSORS,
        AddCourseSettings,
    ]
    c.GenerateAssignment.preprocessors = list(map(_get_import_path, preprocessors))
    c.GenerateFeedback.preprocessors = []
    c.GenerateFeedback.exporter_class = _get_import_path(FeedbackExporter)
    c.GenerateFeedback.force = True  # otherwise nbgrader skips a page whose marks have changed
    c.ExchangeFactory.release_assignment = _get_import_path(ReleaseBuiltAssignment)
    c.ExchangeFactory.release_feedback = _get_import_path(ReleaseFeedback)
    c.ExportApp.plugin_class = _get_import_path(GradeTableExportPlugin)
    c.Autograde.exporter_class = _get_import_path(UnconfinedAutogradeGuard)
    configure_formgrader(c)
    _patch_nbgrader_classes()


def _patch_nbgrader_classes() -> None:
    """Replace `Autograde` and `Validator`, for which nbgrader has no setting.

    Configuring `Autograde`'s preprocessors is not enough: before they run, it has already skipped
    renamed notebooks and deleted the previous result.
    """
    for module in (nbgrader.apps.api, nbgrader.apps.autogradeapp):
        vars(module)["Autograde"] = ConfinedAutograde
    validate_handlers = nbgrader.server_extensions.validate_assignment.handlers
    for module in (nbgrader.apps.validateapp, validate_handlers):
        vars(module)["Validator"] = CheckValidator


def _get_import_path(cls: type) -> str:
    return f"{cls.__module__}.{cls.__name__}"
