{{- /* What values.schema.json cannot say, or not with a remedy. Helm renders in reverse order of names, so this comes first. */ -}}
{{- if .Values.kubelet.mountDir -}}
{{- fail "kubelet.mountDir is gone, since it showed the exporter the node's credentials. The relay does its work: remove the value from your files, or add --set kubelet.mountDir=false,relay.enabled=true" -}}
{{- end -}}
{{- if or (not .Values.relay) (and (.Values.gate).enabled (not .Values.gate.scheduler)) -}}
{{- fail "the values lack this chart's defaults: upgrade with --reset-then-reuse-values in place of --reuse-values" -}}
{{- end -}}
{{- $metrics := .Values.metrics -}}
{{- if and (ne $metrics.mode "httptls") (or $metrics.tlsSecret $metrics.clientCAConfigMap) -}}
{{- fail "metrics.tlsSecret and metrics.clientCAConfigMap need metrics.mode=httptls" -}}
{{- end -}}
