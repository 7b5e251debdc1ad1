"""The resume checker. A resume is a JSON Resume document, whatever file it came from.

One that was read from a text keeps that text, and `own_text` makes each change there.
"""

from afterwit.packs.presentation import PresentedPack
from afterwit.packs.resume import exports, reading
from afterwit.packs.resume.checks import contact, dates, goal_fit, summary, work_history
from afterwit.packs.resume.entries import basic
from afterwit.packs.resume.presenting import ResumePresentation
from afterwit.packs.resume.reader.pipeline import SCHEMA, read

PACK = PresentedPack(
    name="resume",
    schema=SCHEMA,
    read=read,
    checks=[
        reading.doubts,
        dates.day_order,
        dates.one_format,
        goal_fit.fit,
        goal_fit.order_skills,
        contact.phone,
        contact.email,
        dates.each_date,
        work_history.overlaps,
        work_history.projects,
        summary.claimed_years,
        summary.vague,
    ],
    dependencies={"/work/*": summary.follow_years},
    writers={"md": exports.markdown, "html": exports.html},
    derive=lambda scan: {"total_years": round(work_history.total_months(scan) / 12, 1)},
    notices=exports.notices,
    title=lambda scan: basic(scan.document, "name"),
    presentation=ResumePresentation(),
)
