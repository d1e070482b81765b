//! Stage configs in both of vLLM-Omni's schemas.
