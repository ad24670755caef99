package server

import (
	"net/http"
	"time"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/gguf/shardname"
)

// Loaded describes the model that is being served, if one is.
func (s *Server) Loaded() (bigmoe.Info, bool) {
	info, vacant := s.slot.info()
	return info, vacant == nil
}

// Generating reports whether a request has the model or waits for it.
func (s *Server) Generating() bool { return s.inLine.Load() > 0 }

func (s *Server) status() dict {
	info, vacant := s.slot.info()
	if vacant != nil {
		return dict{"status": vacant.code}
	}
	return dict{"status": "ok", "lossless": info.Lossless}
}

func (s *Server) health(w http.ResponseWriter, r *http.Request) {
	status, code := s.status(), http.StatusOK
	if status["status"] != "ok" {
		code = http.StatusServiceUnavailable
	}
	s.respond(w, r).json(code, status)
}

// modelCard has the fields of both APIs, which share the path.
func modelCard(info bigmoe.Info) dict {
	now := time.Now().UTC()
	return dict{
		"id": shardname.Model(info.Path), "object": "model", "created": now.Unix(), "owned_by": "bigmoe",
		"type": "model", "display_name": info.Name, "created_at": now.Format(time.RFC3339), "max_input_tokens": info.Plan.Context,
		"context_length": info.Plan.Context, "context_bound": info.Plan.ContextBound, "cache_bytes": info.Plan.Cache, "cache_bytes_at_limit": info.Plan.CacheAtLimit,
		"tools": info.HasTools, "lossless": info.Lossless, "fidelity": info.Fidelity(),
	}
}

func modelList(info bigmoe.Info) dict {
	card := modelCard(info)
	return dict{"object": "list", "data": []dict{card}, "has_more": false, "first_id": card["id"], "last_id": card["id"]}
}

func (s *Server) describe(answer func(bigmoe.Info) dict) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if info, vacant := s.slot.info(); vacant != nil {
			s.respond(w, r).fail(vacant)
		} else {
			s.respond(w, r).json(http.StatusOK, answer(info))
		}
	}
}
