"""The servers behind `scripts/services`, one module each."""
