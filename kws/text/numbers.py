"""Write numbers out in words, each way that people say them, likeliest first."""

from __future__ import annotations

import re

# A clock time, a fraction, or digits with separators, decimals, and signs or endings that change how they are said.
NUMBER = (
    r"(?:(?P<hour>[01]?[0-9]|2[0-4]):(?P<minute>[0-5][0-9])(?![0-9])"
    r"|(?<!/)(?P<numerator>[0-9]{1,2})/(?P<denominator>[1-9][0-9]?)(?![0-9/])"
    r"|(?P<minus>(?<![0-9A-Za-z])-)?(?P<currency>[$¥£€])?"
    r"(?P<whole>[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.(?P<decimals>[0-9]+))?"
    r"(?P<unit> ?%| ?°[CF]?|(?i:st|nd|rd|th|'?s)(?![A-Za-z]))?)"
)
_LONGEST_AMOUNT = 12  # Digits; anything longer is a code.

_MANDARIN_DIGITS = "零一二三四五六七八九"
_MANDARIN_POWERS = ((10**8, "亿"), (10**4, "万"), (1000, "千"), (100, "百"), (10, "十"))
_MANDARIN_UNITS = {
    "%": ["百分之{}"], "°": ["{}度"], "°c": ["{}度", "{}摄氏度"], "°f": ["{}华氏度"], "s": ["{}秒"],
    "$": ["{}美元"], "¥": ["{}元", "{}块"], "£": ["{}英镑"], "€": ["{}欧元"],
}  # fmt: skip
_MEASURE_WORD = re.compile("[个只次遍天周年点分秒小位件本张首杯瓶条台辆份块元米斤倍岁人种双页格档步下百千万亿]")
_BEFORE_CODE = re.compile("(?:拨打|拨|呼叫|打给|电话|号码|尾号|编号|房间|密码|验证码|航班|分机)[是为]?$|^打$")

_SMALL = (
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
    "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen",
)  # fmt: skip
_TENS = ["", "", "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_ENGLISH_POWERS = ((10**9, "billion"), (10**6, "million"), (1000, "thousand"), (100, "hundred"))
_ORDINALS = {
    "one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth", "nine": "ninth",
    "twelve": "twelfth",
}  # fmt: skip
_ENGLISH_UNITS = {
    "%": "percent", "°": "degrees", "°c": "degrees celsius", "°f": "degrees fahrenheit",
    "$": "dollars", "¥": "yuan", "£": "pounds", "€": "euros",
}  # fmt: skip
_ORDINAL_ENDINGS = ("st", "nd", "rd", "th")


def in_mandarin(number: re.Match[str], before: str, after: str) -> list[str]:
    """A match of NUMBER in Chinese characters, given the simplified text on either side of it."""
    if number["hour"]:
        minute = int(number["minute"])
        minutes = "零" * (minute < 10) + mandarin_cardinal(minute)
        endings = [minutes, minutes + "分", *["半"] * (minute == 30)] if minute else ["", "整"]
        hour = int(number["hour"])
        return [f"{'两' if hour == 2 else mandarin_cardinal(hour)}点{ending}" for ending in endings]
    if number["numerator"]:
        top, bottom = (mandarin_cardinal(int(part)) for part in number.group("numerator", "denominator"))
        return [f"{bottom}分之{top}", top + bottom]

    unit = _unit(number)
    if unit in _ORDINAL_ENDINGS:
        return []
    forms = _mandarin_whole(number, before, after)
    if number["decimals"]:
        forms = [f"{form}点{_mandarin_digits(number['decimals'])}" for form in forms]
    for sign in filter(None, (number["currency"], unit)):
        forms = [template.format(form) for template in _MANDARIN_UNITS[sign] for form in forms]
    return [sign + form for sign in ("负", "零下", "") for form in forms] if number["minus"] else forms


def in_english(number: re.Match[str], before: str) -> list[str]:
    """A match of NUMBER in English words, given the text before it."""
    if number["hour"]:
        hour, minute = english_cardinal(int(number["hour"])), int(number["minute"])
        return [f"{hour} {_english_pair(minute)}"] if minute else [f"{hour} o'clock", hour]
    if number["numerator"]:
        top, bottom = (english_cardinal(int(part)) for part in number.group("numerator", "denominator"))
        share = {"two": "half", "four": "quarter"}.get(bottom) or _english_ordinal(bottom)
        return [f"{top} {share}{'s' * (top != 'one')}", f"{top} {bottom}", f"{top} over {bottom}"]

    forms, unit = _english_whole(number, before), _unit(number)
    if number["decimals"]:
        forms = [f"{form} point {digits}" for form in forms for digits in _english_digits(number["decimals"])]
    if unit in _ORDINAL_ENDINGS:
        forms = [_english_ordinal(form) for form in forms]
    elif unit == "s":
        forms = [f"{form}'s" for form in forms] + [f"{forms[0]} S"]  # The 80s, or an iPhone 6s.
    for name in filter(None, map(_ENGLISH_UNITS.get, (number["currency"], unit))):
        forms = [f"{form} {re.sub(r's( |$)', ' ', name, count=1) if form == 'one' else name}" for form in forms]
    return [sign + form for sign in ("minus ", "negative ", "") for form in forms] if number["minus"] else forms


def mandarin_cardinal(value: int, leading: bool = True) -> str:
    """An amount below a million million. Only at the start of one is 一十 cut to 十."""
    for power, name in _MANDARIN_POWERS:
        if value >= power:
            count, rest = divmod(value, power)
            head = "" if leading and power == 10 and count == 1 else mandarin_cardinal(count, leading)
            return head + name + ("零" * (rest < power // 10) + mandarin_cardinal(rest, False) if rest else "")
    return _MANDARIN_DIGITS[value]


def english_cardinal(value: int, conjunction: str = "") -> str:
    """An amount below a million million; British speakers put "and " before the last two digits."""
    for power, name in _ENGLISH_POWERS:
        if value >= power:
            count, rest = divmod(value, power)
            tail = f" {conjunction * (rest < 100)}{english_cardinal(rest, conjunction)}" if rest else ""
            return f"{english_cardinal(count, conjunction)} {name}{tail}"
    if value < len(_SMALL):
        return _SMALL[value]
    return _TENS[value // 10] + (f" {_SMALL[value % 10]}" if value % 10 else "")


def _unit(number: re.Match[str]) -> str:
    return (number["unit"] or "").strip(" '").lower()


def _is_code(digits: str) -> bool:
    return len(digits) > _LONGEST_AMOUNT or (len(digits) > 1 and digits.startswith("0"))


def _is_bare(number: re.Match[str]) -> bool:
    """Whether these are plain digits, which may name something and not count it."""
    return number[0].lstrip("-").isdigit()


def _mandarin_digits(digits: str) -> str:
    return "".join(_MANDARIN_DIGITS[int(digit)] for digit in digits)


def _mandarin_whole(number: re.Match[str], before: str, after: str) -> list[str]:
    digits = number["whole"].replace(",", "")
    plain = _mandarin_digits(digits)
    one_by_one = [plain.replace("一", "幺"), plain]
    if _is_code(digits):
        return one_by_one + ([mandarin_cardinal(int(digits))] if len(digits) == 2 else [])

    amount = mandarin_cardinal(int(digits))
    colloquial = re.sub("^二(?=[百千万亿]|$)", "两", amount)
    counts = _MEASURE_WORD.match(after) and not after.startswith("年级")
    if digits == "2":
        if before.endswith("第") or number["decimals"]:
            return [amount]
        return [colloquial, amount] if counts or number["currency"] else [amount, colloquial]
    amounts = [colloquial, amount] if re.match("二[千万亿]", amount) else [amount, colloquial]
    if re.search("[百千万].[十百千]$", amount):
        amounts.append(amounts[0][:-1])  # 一百五 for 150.
    if len(digits) == 1 or not _is_bare(number):
        return amounts
    if len(digits) == 4 and after.startswith("年"):
        return [plain, *amounts]
    if _BEFORE_CODE.search(before) or (len(digits) > 4 and not digits.endswith("00") and not counts):
        return one_by_one + amounts
    return amounts if counts or (len(digits) == 2 and after) else amounts + one_by_one


def _english_digits(digits: str) -> list[str]:
    plain = " ".join(_SMALL[int(digit)] for digit in digits)
    with_oh = plain.replace("zero", "oh")
    return [plain, with_oh, *[with_oh.replace("oh oh", "double oh")] * ("00" in digits)]


def _english_pair(value: int) -> str:
    """The second half of a time or a year."""
    return "hundred" if value == 0 else "oh " * (value < 10) + english_cardinal(value)


def _english_ordinal(cardinal: str) -> str:
    head, space, last = cardinal.rpartition(" ")
    return head + space + (_ORDINALS.get(last) or re.sub("y$", "ie", last) + "th")


def _english_whole(number: re.Match[str], before: str) -> list[str]:
    digits = number["whole"].replace(",", "")
    if _is_code(digits):
        return _english_digits(digits)
    value = int(digits)
    amounts = [english_cardinal(value), english_cardinal(value, "and ")]
    if value >= 100 and amounts[0].startswith("one "):
        amounts.append("a" + amounts[1].removeprefix("one"))
    if len(digits) == 1 or not (_is_bare(number) or _unit(number) == "s"):
        return amounts + ["oh"] * (value == 0)
    pairs = []
    if len(digits) in (3, 4) and value % 1000:
        pairs = [f"{english_cardinal(value // 100)} {_english_pair(value % 100)}"]
    if re.search(r"(?i)\b(call|dial) $", before) or (len(digits) > 4 and not digits.endswith("00")):
        return _english_digits(digits) + pairs + amounts
    is_year = 1100 <= value < 2000 or 2010 <= value < 2100
    return (pairs + amounts if is_year else amounts + pairs) + _english_digits(digits)
