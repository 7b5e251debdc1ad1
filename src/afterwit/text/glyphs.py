"""The characters that were typed, where a PDF names others that are drawn the same.

A font often has one glyph for 工 and for the radical ⼯, and the PDF then names the radical. No search would find it.
"""

import unicodedata
from functools import cache

# Unicode's compatibility forms cover ligatures and the Kangxi radicals, but not these.
_RADICALS = str.maketrans(
    "⺎⺐⺒⺓⺠⻁⻅⻆⻉⻋⻑⻓⻔⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻧⻨⻩⻪⻫⻬⻮⻯⻰⻱⻲",
    "兀尢巳幺民虎见角贝车長长门青韦页风飞食马骨鬼鱼鸟卤麦黄黾斉齐齿竜龙龜亀",
)
_COMPATIBLE = (*range(0x2E80, 0x2FE0), *range(0xF900, 0xFB07))


def table_for(text: str) -> dict[int, str]:
    """For `str.translate`. One radical is 户 in a simplified text, and 戶 in a traditional one."""
    return _table(is_simplified=len(text.encode("gb2312", "ignore")) >= len(text.encode("big5", "ignore")))


@cache
def _table(*, is_simplified: bool) -> dict[int, str]:
    table = {code: unicodedata.normalize("NFKC", chr(_RADICALS.get(code, code))) for code in _COMPATIBLE}
    return table | {ord("⼾"): "户"} if is_simplified else table
