"""The late policy: how late a submission is, and its late penalty.

`grades.compute_grades` calls `Lateness.compute_delay` and then `Lateness.compute_penalty` whenever
grades are read, so the penalty follows changes to marks, extensions and settings without regrading.
"""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from nbgrader.plugins import LateSubmissionPlugin
from nbgrader.preprocessors import AssignLatePenalties
from traitlets import Float, TraitError, Unicode
from traitlets.config import Configurable

from lipkit.notebook.exceptions import UsageError

from ..submissions.timestamps import MissingTimeZoneError, TimestampError, parse_timestamp
from ..submissions.worksheet_status import WorksheetStatus

DAY = timedelta(days=1)
MAX_UTC_OFFSET = timedelta(hours=14)  # no time zone is further ahead of UTC


@dataclass
class Delay:
    """How long after its deadline a submission was handed in."""

    is_late: bool = False
    seconds: float = 0.0  # 0 if the submission was on time, or if the delay is unknown
    note: str = ""  # for the instructor, if the delay is unknown

    @property
    def days(self) -> int:
        """The delay rounded up to whole days."""
        return math.ceil(self.seconds / DAY.total_seconds())


class Lateness(Configurable):
    """The late policy, configured as `c.Lateness` in nbgrader_config.py."""

    percent_per_day = Float(
        0.0,
        min=0,
        max=100,
        help="The percentage of the points earned to deduct for each day or part of a day.",
    ).tag(config=True)
    zone = Unicode(
        "", help="The time zone of timestamps that give none, such as America/New_York."
    ).tag(config=True)

    def compute_penalty(self, student_id: str, earned_points: float, delay: Delay) -> float:
        """Return the late penalty in points, which is from 0 to `earned_points`.

        It is `percent_per_day` of `earned_points` for each day or part of a day, unless an nbgrader
        late plug-in is configured.
        """
        if not delay.seconds:
            return 0.0
        if self.plugin is None:
            penalty = earned_points * delay.days * self.percent_per_day / 100
        else:
            try:
                result = self.plugin.late_submission_penalty(
                    student_id, earned_points, delay.seconds
                )
                penalty = result or 0.0
            except Exception as error:  # the plug-in is the instructor's code
                raise UsageError(f"The late plug-in failed for {student_id}: {error!r}") from error
        return float(min(max(penalty, 0.0), max(earned_points, 0.0)))

    def compute_delay(
        self,
        timestamp: str,
        deadline: datetime | None,
        extension: timedelta,
        flagged_late: bool | None,
        worksheet_status: WorksheetStatus | None = None,
    ) -> Delay:
        """Compare `timestamp` with `deadline`, which is in UTC, plus the student's `extension`.

        `flagged_late` is the platform's late flag, or None if it has none. It is used only if the
        comparison is impossible, and then there is no penalty. Moodle's `worksheet_status` states
        the delay itself, so it takes precedence.
        """
        if worksheet_status is not None:
            late_seconds = worksheet_status.compute_late_seconds(extension)
            return Delay(late_seconds > 0, late_seconds, worksheet_status.format_note(extension))
        if flagged_late and extension:
            flagged_late = None  # the platform set the flag without knowing of the extension
        if not timestamp or deadline is None:
            if flagged_late is False or not self.has_penalty:
                return Delay(is_late=bool(flagged_late))
            reason = "no deadline is set" if timestamp else "the time of handing in is not known"
            return Delay(bool(flagged_late), note=f"the late penalty cannot be applied: {reason}")
        deadline += extension
        try:
            submitted_at = parse_timestamp(timestamp, self.zone)
        except TimestampError as error:
            is_late_in_every_zone = (
                isinstance(error, MissingTimeZoneError)
                and error.local_time > deadline + MAX_UTC_OFFSET
            )
            note = f"lateness is ambiguous: the timestamp {timestamp[:60]!r} {error}"
            if self.has_penalty:
                note += ", so the late penalty cannot be applied"
            return Delay(is_late_in_every_zone or bool(flagged_late), note=note)
        seconds = max((submitted_at - deadline).total_seconds(), 0.0)
        return Delay(seconds > 0, seconds)

    def parse_submission_time(self, timestamp: str) -> datetime | None:
        """Return `timestamp` in UTC, or None if it is empty, invalid or ambiguous."""
        try:
            return parse_timestamp(timestamp, self.zone)
        except TimestampError:
            return None

    @property
    def has_penalty(self) -> bool:
        return self.plugin is not None or self.percent_per_day > 0

    @cached_property
    def plugin(self) -> LateSubmissionPlugin | None:
        """The configured nbgrader late plug-in, or None for the default, which deducts nothing."""
        try:
            plugin_class = AssignLatePenalties(config=self.config).plugin_class
            plugin = plugin_class(config=self.config)
        except (ImportError, TraitError) as error:
            raise UsageError(f"The late plug-in cannot be loaded: {error}") from error
        if plugin_class is LateSubmissionPlugin and plugin.penalty_method == "none":
            return None
        if self.percent_per_day:
            raise UsageError("Set Lateness.percent_per_day or a late plug-in, not both.")
        return plugin
