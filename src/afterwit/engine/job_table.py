"""Each kind of background job, and the function that does it. A kind's name is stored, so it never changes."""

from collections.abc import Callable
from functools import partial

from afterwit.alerts import messages, watch
from afterwit.context import Context
from afterwit.fixes import pipeline as fixes
from afterwit.fixes import writer as fix_writer
from afterwit.gate import audits
from afterwit.inbox import conflicts, topic_writer, topics, webhooks
from afterwit.lessons import clusters, effects, grouping, proposer, replay_jobs
from afterwit.memory import embedding
from afterwit.memory.beliefs import consolidation, reconciler
from afterwit.memory.mental_models import refresh_jobs
from afterwit.memory.retain import extraction, large_writes
from afterwit.review import clearing, retention
from afterwit.review import pipeline as reviews
from afterwit.review.causes import refresh as causes
from afterwit.settings import Role
from afterwit.store import byte_purge, jobs, tombstones
from afterwit.store.jobs import Job
from afterwit.suite import pipeline as suite
from afterwit.suite import served, traffic
from afterwit.traces import spans
from afterwit.traces.versions import fingerprints

_KEEP_FINDINGS = partial(fixes.with_findings, clusters.keep)
JOBS: dict[str, Callable[[Context, Job], None]] = {
    "review": partial(traffic.unless_a_tests, partial(reviews.run, keep_findings=_KEEP_FINDINGS)),
    "reread": partial(reviews.run, keep_findings=_KEEP_FINDINGS),
    "causes": causes.run,
    "audit": audits.audit,
    "assemble": spans.run,
    "fingerprint": fingerprints.run,
    "cluster": clusters.run,
    "group": partial(grouping.run, note_moved=fixes.note_moved),
    "clear": clearing.run,
    "propose": proposer.run,
    "replay": replay_jobs.run_one,
    "rehearse": replay_jobs.run,
    "effect": effects.run,
    "fixes": fixes.run,
    "word_fixes": fix_writer.run,
    "expire": suite.before_expiry,
    "test": served.run,
    "end_tests": served.end_abandoned,
    "intake": large_writes.run,
    "retain": partial(fixes.after, embedding.run_retain),
    "extract": extraction.run,
    "embed": partial(fixes.after, embedding.run),
    "consolidate": partial(fixes.after, consolidation.run),
    "compare": consolidation.compare,
    "reconcile": reconciler.run,
    "dispute": partial(fixes.after, conflicts.run),
    "topics": topics.run,
    "reword": topic_writer.run,
    "announce": webhooks.run_announce,
    "deliver": webhooks.deliver,
    "watch": watch.run,
    "notify": messages.run,
    "survey": refresh_jobs.survey,
    "schedule": refresh_jobs.on_schedule,
    "refresh": refresh_jobs.refresh,
    "purge": lambda _, job: byte_purge.run(job),
}
# A process takes these only if it has an LLM for the role.
NEED_LLM: dict[str, Role] = {
    "reread": "reviewer",
    "audit": "reviewer",
    "propose": "reviewer",
    "reword": "reviewer",
    "word_fixes": "reviewer",
    "extract": "extractor",
    "reconcile": "extractor",
}
SPEND_TOKENS = [*NEED_LLM, "replay", "rehearse", "refresh"]
# These have threads of their own.
WAIT_ON_NETWORK = {*SPEND_TOKENS, "deliver", "notify", "test"}
HOURLY = (
    jobs.prune,
    tombstones.prune,
    large_writes.prune,
    retention.queue,
    replay_jobs.queue_all,
    byte_purge.catch_up,
    served.queue_ending,
    watch.queue,
)
