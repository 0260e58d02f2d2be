web: RELEVO_HOST=0.0.0.0 relevo serve
worker: relevo worker
