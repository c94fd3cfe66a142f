"""Ways to change the order of an index's column after the index has been built."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from tools.fuzz.values import INTEGERS, TYPES, WIDE, Type

# As psql spells it. A backend keeps a collation's locale and an index's flags once it has them.
RECONNECT = "\\c"

# The operators are in PL/pgSQL because inlined ones would no longer match the index.
ORDER_DEFINITIONS = """
CREATE FUNCTION changing_cmp(a int4, b int4) RETURNS int4 IMMUTABLE STRICT LANGUAGE plpgsql
AS 'BEGIN RETURN btint4cmp(public.place(a), public.place(b)); END';
""" + "".join(
    f"""
CREATE FUNCTION changing_{name}(a int4, b int4) RETURNS bool IMMUTABLE STRICT LANGUAGE plpgsql
AS 'BEGIN RETURN public.place(a) {sign} public.place(b); END';
CREATE OPERATOR ~{sign}~ (LEFTARG = int4, RIGHTARG = int4, FUNCTION = changing_{name});
"""
    for name, sign in (("lt", "<"), ("le", "<="), ("ge", ">="), ("gt", ">"))
)
# A second operator family for int4's equality would change the plans of other tables.
DROP_ORDERS = (
    "DROP COLLATION IF EXISTS changing; DROP OPERATOR FAMILY IF EXISTS changing_ops USING btree"
)

_OPERATOR_CLASS = """CREATE OPERATOR CLASS changing_ops FOR TYPE int4 USING btree AS
OPERATOR 1 ~<~, OPERATOR 2 ~<=~, OPERATOR 3 =, OPERATOR 4 ~>=~, OPERATOR 5 ~>~,
FUNCTION 1 changing_cmp(int4, int4)"""
_PLACE = "CREATE OR REPLACE FUNCTION place(a int4) RETURNS int4 IMMUTABLE RETURN a # ({})::int4"
# Exclusive or with these keeps the order, swaps neighbours, shuffles, rotates or reverses.
_MASKS = (0, 1, 6, 0x55555555, -(2**31), -1)

_LOCALES = ("en", "en-u-ka-shifted", "en-u-kn", "en-u-kf-upper", "cs", "da", "zh")
_VERSIONS = ("NULL", "collversion", "'1.0'")
_TEXTS = (
    *(type for type in TYPES if type.is_text and type.name != "name"),
    *WIDE,
    replace(WIDE[0], render=lambda rank: f"item {rank}"),
)


@dataclass(frozen=True)
class Disorder:
    name: str
    # The column's type and its order. Without a type, any column will do and its DESC is flipped.
    type: Type | None = None
    collation: str = ""
    operator_class: str = ""
    # Statements for before the table is made, and for after it is filled.
    before: Sequence[str] = ()
    after: Sequence[str] = ()

    @property
    def is_flip(self) -> bool:
        return self.type is None


def make_disorder(random: Random, major: int, has_icu: bool) -> Disorder:
    makers = (
        lambda: _collation(random, major),
        lambda: _operator_class(random),
        lambda: Disorder("a flipped DESC"),
    )
    return random.choices(makers, (4 * has_icu, 2, 1))[0]()


def _collation(random: Random, major: int) -> Disorder:
    old, new = random.sample(_LOCALES, 2)
    column = "colllocale" if major >= 17 else "colliculocale"
    create = f"CREATE COLLATION changing (provider = icu, locale = '{old}')"
    change = (
        f"UPDATE pg_collation SET {column} = '{new}', collversion = {random.choice(_VERSIONS)}"
        " WHERE collname = 'changing'"
    )
    type = random.choice(_TEXTS)
    return Disorder("a changed collation", type, "COLLATE changing", "", [create], [change])


def _operator_class(random: Random) -> Disorder:
    old, new = (_PLACE.format(mask) for mask in random.sample(_MASKS, 2))
    # The class has no operators for other integers.
    type = replace(INTEGERS[1], family="")
    create = f"{old}; {_OPERATOR_CLASS}"
    return Disorder("a changed operator class", type, "", "changing_ops", [create], [new])
