import io

import docx
import pytest
from helpers import B, pdf, texts

from afterwit import InvalidInput
from afterwit.memory.retain import files
from afterwit.packs.resume.files import pdf as resume_pdf

PAGE = """<html><head><title>Shop</title><style>p {color: red}</style></head><body><nav>Home</nav>
<h1>Delivery</h1><p>Parcels take <b>3</b>
days &amp; nights.</p><script>track()</script>
<table><tr><th>City</th><th>Fee</th></tr><tr><td>上海</td><td>8</td></tr></table></body></html>"""
READ = "# Delivery\n\nParcels take 3 days & nights.\n\n| City | Fee |\n|---|\n| 上海 | 8 |"


def word():
    document, saved = docx.Document(), io.BytesIO()
    document.add_heading("Delivery", 1)
    document.add_paragraph("Parcels take 3 days & nights.")
    for cell, text in zip(document.add_table(2, 2)._cells, ["City", "Fee", "上海", "8"], strict=True):
        cell.text = text
    document.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize(
    ("name", "raw"),
    [("a.html", PAGE.encode()), ("a.DOCX", word()), ("a.md", READ.replace("\n", "\r\n").encode("utf-8-sig"))],
    ids=["html", "docx", "markdown"],
)
def test_each_kind_gives_the_same_text(lite, tmp_path, name, raw):
    (tmp_path / name).write_bytes(raw)
    assert lite.retain_file(name).document_ids == [name]
    assert lite.document(name).text == READ


@pytest.mark.parametrize(
    ("named", "typed"), [("⻓沙客⼾⼯单", "长沙客户工单"), ("聯絡客⼾", "聯絡客戶"), ("oﬃce", "office")]
)
def test_a_pdf_gives_the_characters_that_were_typed_and_not_their_twins(named, typed):
    letters = "ABCDEF"[: len(named)]
    raw = pdf(letters, glyphs=dict(zip(letters, named, strict=True)))
    assert files.read("a.pdf", raw, "utf-8") == resume_pdf.read(raw).strip() == typed


def test_a_resumes_pdf_may_say_what_a_glyph_stands_for():
    raw = pdf("A) Tj /Span <</ActualText <FEFF80F6>>> BDC (B) Tj EMC (", glyphs={"A": "橡", "B": "\u3b35"})
    assert resume_pdf.read(raw).strip() == "橡胶"


def test_a_pdf_on_the_command_line(cli, tmp_path):
    (tmp_path / "a.pdf").write_bytes(pdf("Parcels take 3 days.", "Returns are free."))
    assert [cli.json("retain", "--file", "a.pdf")["facts"] for _ in range(2)] == [2, 0]
    assert "Returns are free." in cli("recall", "returns", "--limit", "1").stdout


def test_another_encoding_is_named_by_the_caller(lite):
    lite.retain_file(io.BytesIO("退货免费。".encode("gb18030")), encoding="gb18030")
    assert texts(lite.facts()) == ["退货免费。"]


@pytest.mark.parametrize(
    ("name", "raw", "cause"),
    [
        ("a.pdf", b"not one", "as PDF"),
        ("a.pdf", pdf(""), "OCR"),
        ("a.docx", b"not one", "as DOCX"),
        ("a.txt", "退货免费".encode("gb18030"), "encoding"),
        ("a.txt", b" ", "no text"),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_read_says_why(lite, tmp_path, name, raw, cause):
    (tmp_path / name).write_bytes(raw)
    with pytest.raises(InvalidInput, match=cause):
        lite.retain_file(name)


@pytest.mark.parametrize("route", ["gate/trial", "review", "traces/upload", "cases/upload"])
def test_a_null_in_an_encodings_name_is_refused(serve, route):
    reply = serve().post(f"{B}/{route}", params={"encoding": "utf\0"}, files={"file": ("a.txt", b"Experience")})
    assert reply.status_code == 422 and "null character" in reply.text
