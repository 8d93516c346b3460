"""Which values are secrets: by the name of the variable that holds them, or by their own shape."""

import re
from collections.abc import Mapping

SECRET = "[secret]"

_SHORTEST = 6
_SECRET_NAME = re.compile(
    r"(?:TOKEN|SECRETS?|PASS(?:WORD|WD|PHRASE)|CREDENTIALS?|APIKEY|AUTHORIZATION"
    r"|(?:^|_)(?:KEY|PASS|AUTH|PAT|JWT|COOKIE|DSN|WEBHOOK))(?:_|\d*$)",
    re.IGNORECASE,
)
# SSH_AUTH_SOCK says where a secret is, and EOS_TOKEN_ID holds a model's kind of token.
_NOT_THE_SECRET = re.compile(r"_(?:FILE|PATH|DIR|SOCK|TYPE|NAME|ID|COUNT|LIMIT)$", re.IGNORECASE)
_RANDOM_LOOKING = re.compile(r"(?=.*\d.*\d)(?=.*[A-Za-z0-9]{12})(?=.*[A-Za-z])[\w+-]{12,}=*")
_URL_PASSWORD = re.compile(r"://[^\s/:@]{0,200}:([^\s/@]{1,500})@")
# The prefixes are those of GitHub, GitLab, Hugging Face, Slack, AWS and JSON Web Tokens.
_TOKEN = re.compile(
    r"\b(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|hf_[A-Za-z0-9]{30,}"
    r"|xox[abprs]-[\w-]{20,}|A[KS]IA[A-Z0-9]{16}|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]+)"
)


def names_a_secret(variable: str) -> bool:
    return bool(_SECRET_NAME.search(variable)) and not _NOT_THE_SECRET.search(variable)


def secrets_in(variables: Mapping[str, str], *, handed_over: bool = False) -> list[str]:
    """`handed_over` is for variables that a device or a workload was given by name.

    Among those, a value that looks random is a secret under any name. In a whole environment it
    may as well be a commit's hash.
    """
    found = []
    for name, value in variables.items():
        found += _URL_PASSWORD.findall(value)
        if names_a_secret(name) or (handed_over and _RANDOM_LOOKING.fullmatch(value)):
            # A log may hold a key of several lines with a prefix before each.
            found += [line.strip() for line in value.splitlines()]
    return [secret for secret in found if len(secret) >= _SHORTEST]


def hide_tokens(text: str) -> str:
    """Hides the secrets that can be told by their shape, wherever they came from."""
    return _URL_PASSWORD.sub(f"://[user]:{SECRET}@", _TOKEN.sub(SECRET, text))
