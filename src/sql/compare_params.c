/*
 * compare_params.c
 *		Gives a compared statement's parameters the values that the user wrote as text.
 */
#include "postgres.h"

#include <ctype.h>

#include "catalog/pg_type.h"
#include "common/keywords.h"
#include "lib/stringinfo.h"
#include "parser/scanner.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "sql/compare_params.h"

/* Derived: scanner.h promises this code for an identifier that is no keyword. */
#define IDENTIFIER 258

/* A parameter's place in the text. */
typedef struct Mention
{
	int number;
	int location;
	bool needs_literal;
} Mention;

static bool
is_word(const char *token, const char *word)
{
	size_t length = strlen(word);

	return pg_strncasecmp(token, word, length) == 0 && !isalnum((unsigned char) token[length]) &&
		   token[length] != '_';
}

static bool
may_end_type_name(int code, const char *token)
{
	static const char *const keywords[] = {
		"bigint",	 "bit",		"boolean",	 "char",	 "character", "dec",  "decimal",
		"float",	 "int",		"integer",	 "interval", "json",	  "name", "nchar",
		"numeric",	 "path",	"precision", "real",	 "smallint",  "text", "time",
		"timestamp", "varchar", "varying",	 "xml",		 "zone"};

	for (size_t i = 0; i < lengthof(keywords); i++)
	{
		if (is_word(token, keywords[i]))
			return true;
	}
	return code == IDENTIFIER;
}

/*
 * pg_stat_statements writes "interval $1", "time(0) $1" and "extract($1 FROM", where SQL takes a
 * literal but no parameter.
 */
static List *
find_mentions(const char *sql)
{
	core_yy_extra_type extra;
	core_yyscan_t scanner = scanner_init(sql, &extra, &ScanKeywords, ScanKeywordTokens);
	const char *last = "";
	bool follows_type = false;
	bool is_in_modifiers = false;
	bool opens_extract = false;
	List *mentions = NIL;
	core_YYSTYPE value;
	YYLTYPE location;
	int code;

	/* The parser will give any warning. */
	extra.escape_string_warning = false;
	while ((code = core_yylex(&value, &location, scanner)) != 0)
	{
		const char *token = sql + location;

		if (token[0] == '$' && isdigit((unsigned char) token[1]))
		{
			Mention *mention = palloc(sizeof(Mention));

			*mention = (Mention){value.ival, location, follows_type || opens_extract};
			mentions = lappend(mentions, mention);
		}
		opens_extract = code == '(' && is_word(last, "extract");
		if (code == '(')
			is_in_modifiers = follows_type;
		follows_type = code == ')' ? is_in_modifiers : may_end_type_name(code, token);
		is_in_modifiers &= code != ')';
		last = token;
	}
	scanner_finish(scanner);
	return mentions;
}

static void
read_values(ParameterizedText *statement, ArrayType *array)
{
	Datum *elements;
	bool *nulls;

	if (ARR_NDIM(array) > 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("argument \"params\" of pg_stride_compare must have one dimension"),
				errhint("Write a value that is an array as a string, such as '{1,2,3}'."));
	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &elements, &nulls,
					  &statement->count);
	statement->values = palloc(statement->count * sizeof(char *));
	for (int i = 0; i < statement->count; i++)
		statement->values[i] = nulls[i] ? NULL : TextDatumGetCString(elements[i]);
}

static void
check_mentions(List *mentions, int count)
{
	int highest = 0;
	ListCell *cell;

	foreach(cell, mentions)
	{
		const Mention *mention = lfirst(cell);

		if (mention->number < 1 || mention->number > count)
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_PARAMETER),
				errmsg("there is no parameter $%d", mention->number),
				errdetail_plural("%d value was given.", "%d values were given.", count, count),
				errhint("Give pg_stride_compare a value for each of $1, $2 and so on, as in "
						"params => ARRAY['42', 'open']. That takes version 1.1 of the extension."));
		highest = Max(highest, mention->number);
	}
	if (count > highest)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the statement has no use for the value of $%d", count));
}

ParameterizedText
stride_parameterize(const char *sql, ArrayType *values)
{
	ParameterizedText statement = {0};
	List *mentions = find_mentions(sql);
	StringInfoData rewritten;
	int copied = 0;
	ListCell *cell;

	read_values(&statement, values != NULL ? values : construct_empty_array(TEXTOID));
	check_mentions(mentions, statement.count);

	/* Parse analysis insists on a type even for one that it never meets. */
	statement.types = palloc(statement.count * sizeof(Oid));
	for (int i = 0; i < statement.count; i++)
		statement.types[i] = TEXTOID;

	initStringInfo(&rewritten);
	foreach(cell, mentions)
	{
		const Mention *mention = lfirst(cell);
		const char *value = statement.values[mention->number - 1];

		if (!mention->needs_literal || value == NULL)
		{
			statement.types[mention->number - 1] = InvalidOid;
			continue;
		}
		appendBinaryStringInfo(&rewritten, sql + copied, mention->location - copied);
		appendStringInfo(&rewritten, " %s", quote_literal_cstr(value));
		copied = mention->location + 1 + (int) strspn(sql + mention->location + 1, "0123456789");
	}
	appendStringInfoString(&rewritten, sql + copied);
	statement.sql = rewritten.data;
	return statement;
}

ParamListInfo
stride_bind_values(const ParameterizedText *statement, const Oid *types)
{
	ParamListInfo params = statement->count > 0 ? makeParamList(statement->count) : NULL;

	for (int i = 0; i < statement->count; i++)
	{
		Oid input;
		Oid io_parameter;

		getTypeInputInfo(types[i], &input, &io_parameter);
		params->params[i] =
			(ParamExternData){OidInputFunctionCall(input, statement->values[i], io_parameter, -1),
							  statement->values[i] == NULL, PARAM_FLAG_CONST, types[i]};
	}
	return params;
}
