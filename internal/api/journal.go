package api

import (
	"net/http"

	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/auth"
	"tallyhook/internal/journal"
)

// Journal serves /journal/settings. The journal itself is an export.
type Journal struct {
	Pool *pgxpool.Pool
}

// Routes lists the operations.
func (j Journal) Routes() []Route {
	return []Route{
		{
			Pattern: "GET /journal/settings", Permission: auth.Report, ID: "getJournalSettings",
			Summary: "Get the journal's account names and codes",
			Handler: Returns(http.StatusOK, "The settings, with an account for every role, source and bank account.", j.get).tagged(),
		},
		{
			Pattern: "PUT /journal/settings", Permission: auth.Report, ID: "putJournalSettings",
			Summary:     "Replace the journal's settings",
			Description: "Omitted settings return to their defaults. The response of GET can be sent back unchanged.",
			Handler:     Accepts(http.StatusOK, "The settings.", j.put).tagged().conditional(),
		},
	}
}

// JournalSettings fit the journal to the merchant's accounting software.
type JournalSettings struct {
	journal.Settings
}

type journalSettingsBody JournalSettings

func (j Journal) get(r *Request) (JournalSettings, error) {
	settings, err := journal.ReadSettings(r.Context(), j.Pool)
	if err == nil {
		r.Writer.Header().Set("ETag", settings.ETag)
	}
	return JournalSettings{settings}, err
}

func (j Journal) put(r *Request, decode Decoder[journalSettingsBody]) (JournalSettings, error) {
	var body journalSettingsBody
	if err := decode(&body); err != nil {
		return JournalSettings{}, err
	}
	saved, err := journal.SaveSettings(r.Context(), j.Pool, r.Actor(), body.Settings, r.ifMatch())
	if err == nil {
		r.Writer.Header().Set("ETag", saved.ETag)
	}
	return JournalSettings{saved}, err
}
