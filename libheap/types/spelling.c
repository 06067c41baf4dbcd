/* The names of C++ types, as a programmer would write them. */
#include "libheap/types/types.h"

static void erase(char *from, const char *to)
{
	memmove(from, to, strlen(to) + 1);
}

const char *rs_cxx_argument_end(const char *at)
{
	for (int depth = 0; *at && (depth > 0 || (*at != ',' && *at != '>')); at++)
		depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
	return at;
}

/* Whether the innermost bracket that is open there is a function's and not a template's. */
static bool is_parameter(const char *name, const char *at)
{
	for (int depth = 0; at-- > name;) {
		depth += (*at == '>' || *at == ')') - (*at == '<' || *at == '(');
		if (depth < 0)
			return *at == '(';
	}
	return false;
}

void rs_cxx_shorten(char *name)
{
	static const char *const defaults[] = { ", std::allocator<",
						", std::char_traits<",
						", std::less<",
						", std::hash<",
						", std::equal_to<",
						", std::default_delete<",
						", (__gnu_cxx::_Lock_policy)" };
	static const char *const noise[] = { "__cxx11::", "__1::", "(anonymous namespace)::" };
	char *at;

	for (size_t i = 0; i < RS_COUNT(noise); i++)
		while ((at = strstr(name, noise[i])))
			erase(at, at + strlen(noise[i]));
	for (size_t i = 0; i < RS_COUNT(defaults); i++)
		for (at = name; (at = strstr(at, defaults[i]));)
			if (is_parameter(name, at))
				at++;
			else
				erase(at, rs_cxx_argument_end(at + 1));
	while ((at = strstr(name, " >")))
		erase(at, at + 1);
	while ((at = strstr(name, "basic_string<char>")))
		erase(mempcpy(at, "string", strlen("string")), at + strlen("basic_string<char>"));
}
