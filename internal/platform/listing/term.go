package listing

import (
	"hash/fnv"
	"slices"
	"strings"
	"unicode"
)

// Term is the search key of a text: the same for any letter case and any
// surrounding space. It is a number so that search indexes stay small and do
// not depend on the database's locale. Terms are stored: never change this.
func Term(text string) int64 {
	folded := strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, strings.TrimSpace(text))
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(folded))
	return int64(hash.Sum64() >> 1)
}

// Terms returns the distinct terms of the texts that are not empty.
func Terms(texts ...string) []int64 {
	terms := make([]int64, 0, len(texts))
	for _, text := range texts {
		if text == "" {
			continue
		}
		if term := Term(text); !slices.Contains(terms, term) {
			terms = append(terms, term)
		}
	}
	return terms
}

// OptionalTerm is the term to store for a text that may be empty.
func OptionalTerm(text string) *int64 {
	if text == "" {
		return nil
	}
	return new(Term(text))
}

// DatedTerms is the SQL for an array of what dated_term makes of an array of terms, in every generation that a table has reached from the id since.
func DatedTerms(terms, table, since string) string {
	return `ARRAY(SELECT dated_term(plain, generation << 19) FROM unnest(` + terms + `) plain,
		generate_series(` + since + ` >> 19, (SELECT max(newest.id) FROM ` + table + ` newest) >> 19) generation)`
}
