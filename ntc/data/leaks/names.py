"""Names that break a tie, where a column's values could be an identifier's or a quantity's."""

import re

IDENTIFIER = re.compile(r"(?:.*[ _.-])?(?:id|uu?id|identifier)|.*(?-i:[a-z]I[Dd])", re.IGNORECASE)
SUBJECT = re.compile(
    r"(?:patient|subject|subj|participant|person|individual|respondent|volunteer|user|customer"
    r"|client|student|donor|speaker|animal|mouse|rat|specimen)"
    r"[ _.-]?(?:id|no\.?|nr\.?|num|number|code|name|#)?|pid|mrn",
    re.IGNORECASE,
)
YEAR = re.compile(r"(?:.*[ _])?(?:year|yr)s?", re.IGNORECASE)
BIRTH = re.compile(r"birth|born|\bdob\b", re.IGNORECASE)
