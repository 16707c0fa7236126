package server

import (
	"net/http"

	"github.com/freshet-run/freshet/provider/catalog"
)

type modelList struct {
	Models []string `json:"models"`
}

func listModels(w http.ResponseWriter, r *request) error {
	vendor, known := catalog.LookupVendor(r.PathValue("provider"))
	if !known {
		return problemf(http.StatusNotFound, "%q is not a known vendor", r.PathValue("provider"))
	}
	return writeJSON(w, http.StatusOK, modelList{catalog.ModelNames(vendor)})
}
