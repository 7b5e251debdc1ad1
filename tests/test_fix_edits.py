"""The words of a fix: a figure in the page's own format, and a patch that real git applies."""

import subprocess
from pathlib import Path

import pytest
from helpers import pdf

from afterwit.fixes import figure_swaps, patches, proposals
from afterwit.fixes.records import Edit, Fix
from afterwit.fixes.rewriting import Mending
from afterwit.runtime import clock


@pytest.mark.parametrize(
    ("old", "asked", "right", "new"),
    [
        ("The pool closes at 22:00.", "", "19:30", "The pool closes at 19:30."),
        ("The pool closes at 10 pm.", "", "19:30", "The pool closes at 7:30 pm."),
        ("The pool closes at 10 p.m.", "", "19:00", "The pool closes at 7 p.m."),
        ("It is open 07:00–22:00.", "When does it close?", "7.30pm", "It is open 07:00–19:30."),
        ("It is open from 9AM to 5PM.", "When does it open?", "08:30", "It is open from 8:30AM to 5PM."),
        ("泳池晚上10点关闭。", "泳池几点关？", "19:30", "泳池晚上7点30分关闭。"),
        ("热线时间为8:00至22:00。", "热线几点下班？", "晚八点", "热线时间为8:00至20:00。"),
        ("A seat costs $12.50 a month.", "", "15 dollars", "A seat costs $15.00 a month."),
        ("The limit is **£1,500**.", "", "2000", "The limit is **£2,000**."),
        ("We reply within 1 business day.", "", "3 days", "We reply within 3 business days."),
        ("We reply within 14 days.", "", "5 working days", "We reply within 5 working days."),
        ("Delivery takes 3-5 days.", "", "A week or so: 7 days.", "Delivery takes 7 days."),
        ("Delivery takes 3-5 days.", "", "4 to 6 days", "Delivery takes 4-6 days."),
        ("Refunds take 14 days.", "", "It went from 14 to 30 days.", "Refunds take 30 days."),
        ("Refunds take 14 days.", "", "Two weeks was the old rule. Now 3 weeks.", "Refunds take 3 weeks."),
        ("Adults pay $18, and children $9.", "What do children pay?", "$17", "Adults pay $18, and children $17."),
        ("The offer ends on 2026-03-01.", "", "5 April 2026", "The offer ends on 2026-04-05."),
        ("The museum is closed on Monday.", "", "Tuesday", "The museum is closed on Tuesday."),
        ("Write to help@old.example.", "", "care@new.example", "Write to care@new.example."),
    ],
)
def test_a_figure_goes_in_as_the_page_writes_it(old, asked, right, new):
    assert figure_swaps.swaps(old, right, asked)[0] == new


def test_a_tables_header_says_which_cell_is_meant():
    swapped = figure_swaps.swaps("| Team | 30 | 40 |", "35", "How many guests on Team?", "| Plan | Seats | Guests |")
    assert swapped[0] == "| Team | 30 | 35 |"


@pytest.mark.parametrize(
    ("old", "asked", "right", "new"),
    [
        ("Dogs are not allowed.", "Can I bring my dog?", "Yes, dogs are welcome", "Dogs are welcome."),
        ("Dogs are not allowed.", "Can I bring my dog?", "Yes", None),
        ("Broken lamps are charged for.", "Can I vape?", "Vaping counts as smoking.", None),
        ("Parking: charged at the desk", "Is parking free?", "free", "Parking: free"),
        ("| Parking | Charged |", "Is parking free?", "Free.", "| Parking | Free |"),
        (
            "宠物不能入住，早餐在一楼供应。",
            "可以带宠物吗？",
            "可以，宠物现在能入住了",
            "宠物现在能入住了，早餐在一楼供应。",
        ),
    ],
)
def test_with_no_figure_the_owners_words_go_in_if_they_can_stand_there(lite, old, asked, right, new):
    assert Mending(lite._context(), old, right, asked).mended() == (new and (new, "owner"))


def git(*arguments, **options):
    subprocess.run(["git", *arguments], check=True, capture_output=True, **options)


def patched(bank, *edits, picked=False):
    """Each is a document's id, and its old and new words."""
    fixes = []
    for number, (name, old, new) in enumerate(edits):
        text = bank.document(name).text
        start = text.index(old) if old else len(text.rstrip())
        edit = Edit(document=name, page=name, start=start, old=old, new=new, wording="owner")
        about = {"documents": [name], "users": 0, "opened_at": clock.now()}
        fixes.append(Fix(id=str(number), kind="stale", status="open", edits=[edit], **about))
    return patches.make(fixes, bank._origins(), lambda name: bank.document(name).text, picked=picked)


def load(bank, name, raw, **options):
    """From a folder below a repository's root. Returns the file and its document's id."""
    git("init", "-q", "site")
    path = Path("site/content/help", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(raw)
    return path, bank.retain_file(path, **options).document_ids[0]


POOL = "# Pool\n\nIt is on floor 9.\n\nThe pool closes\nat 22:00 and costs $5.\n\nBring a towel."
CLOSES = "The pool closes\nat 22:00 and costs $5."


@pytest.mark.parametrize(
    ("name", "written", "encoding"),
    [
        ("pool.md", lambda text: text + "\n", "utf-8"),
        ("no final newline.md", lambda text: text, "utf-8"),
        ("泳池 须知.md", lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n", "utf-8"),
        ("mixed.txt", lambda text: text.replace("\n", "\r\n", 3), "utf-8"),
        ('a "quoted" name.md', lambda text: text.replace("floor 9", "九楼𠀀").replace("\n", "\r\n"), "gb18030"),
    ],
)
def test_git_applies_a_patch_that_changes_nothing_else(lite, name, written, encoding):
    path, document = load(lite, name, written(POOL).encode(encoding), encoding=encoding)
    edits = [
        (CLOSES, CLOSES.replace("22:00", "19:30")),
        (CLOSES, CLOSES.replace("$5", "$7")),
        ("", "## 狗\n\nNo dogs."),
    ]
    made = patched(lite, *((document, *edit) for edit in edits))
    assert (made.root, made.files, made.left_out) == (str(Path("site").resolve()), [f"content/help/{name}"], [])
    assert path.read_bytes() == written(POOL).encode(encoding)

    git("apply", input=made.diff, cwd="site")
    mended = POOL.replace("22:00", "19:30").replace("$5", "$7") + "\n\n## 狗\n\nNo dogs."
    assert path.read_bytes() == written(mended).encode(encoding)


def test_a_file_that_has_changed_is_refused_by_name_and_the_rest_go_on(lite):
    path, changed = load(lite, "pool.md", POOL.encode())
    _, kept = load(lite, "gym.md", b"| Day | Closes |\n|---|---|\n| Monday | 22:00 |\n| Sunday | 22:00 |\n")
    _, printed = load(lite, "spa.pdf", pdf("The spa closes at 20:00."))
    path.write_text(POOL + " And a cap.")
    row = "| Sunday | 22:00 |"
    made = patched(
        lite,
        (changed, CLOSES, "The pool is shut."),
        (kept, row, "| Sunday | 18:00 |"),
        (kept, row, "| Sunday | Shut |"),
        (printed, "The spa closes at 20:00.", "The spa closes at 21:00."),
    )
    assert (made.files, made.changed) == (["content/help/gym.md"], [changed])
    reasons = [left.reason.partition(".")[0] for left in made.left_out]
    assert reasons == [
        "It has changed since it was loaded",
        "Another fix changes the same words",
        "It is not a text file",
    ]
    git("apply", input=made.diff, cwd="site")
    assert Path("site/content/help/gym.md").read_text().endswith("| Monday | 22:00 |\n| Sunday | 18:00 |\n")


def test_html_is_patched_where_the_old_words_stand_once(lite):
    page = """<html><head><title>Pool</title></head><body><main><h1>Pool</h1>
    <p>The pool &amp; sauna close
       at <b>22:00</b> daily.</p><p>Towels cost $2 at the desk.</p><p>Caps are not sold here.</p>
    <script>tip("Towels cost $2 at the desk.")</script></main></body></html>"""
    path, name = load(lite, "pool.html", page.encode())
    [closes] = [line for line in lite.document(name).text.splitlines() if "22:00" in line]
    made = patched(
        lite,
        (name, closes, closes.replace("22:00", "19:30")),
        (name, "Towels cost $2 at the desk.", "Towels cost $3 at the desk."),
        (name, "Caps are not sold here.", "Caps are <free> here."),
    )
    assert [left.edit.old for left in made.left_out] == ["Towels cost $2 at the desk."]
    git("apply", input=made.diff, cwd="site")
    assert path.read_text() == page.replace("22:00", "19:30").replace("not sold", "&lt;free&gt;")


def test_a_csv_keeps_its_columns(lite):
    sheet = 'question,answer\r\nWhat is the limit?,It is $900.\r\nDogs?,"No, dogs stay outside."\r\n'
    path, name = load(lite, "faq.csv", sheet.encode())
    made = patched(
        lite, (name, "It is $900.", "It is $1,200."), (name, "dogs stay outside.", 'dogs stay in the "yard".')
    )
    git("apply", input=made.diff, cwd="site")
    assert path.read_bytes().decode().splitlines()[1:] == [
        'What is the limit?,"It is $1,200."',
        'Dogs?,"No, dogs stay in the ""yard""."',
    ]


def test_the_owners_words_go_into_a_page_once():
    olds = ["We open Monday to Saturday.", "We are closed on Sundays."]
    edits = [Edit(page="shop.md", old=old, new="We now open on Sundays.", wording="owner") for old in olds]
    assert proposals._said_once(edits) == edits[1:]
