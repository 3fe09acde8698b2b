{{- /* What values.schema.json cannot say, or not with a remedy. Helm renders in reverse order of names, so this comes first. */ -}}
{{- if .Values.kubelet.mountDir -}}
{{- fail "kubelet.mountDir is gone, since it showed the exporter the node's credentials. The relay does its work: remove the value from your files, or add --set kubelet.mountDir=false,relay.enabled=true" -}}
{{- end -}}
{{- if or (not .Values.relay) (and (.Values.gate).enabled (or (not .Values.gate.scheduler) (not .Values.gate.steering))) -}}
{{- fail "the values lack this chart's defaults: upgrade with --reset-then-reuse-values in place of --reuse-values, or before Helm 3.14 pass your own values again with -f" -}}
{{- end -}}
{{- $metrics := .Values.metrics -}}
{{- if and (ne $metrics.mode "httptls") (or $metrics.tlsSecret $metrics.clientCAConfigMap) -}}
{{- fail "metrics.tlsSecret and metrics.clientCAConfigMap need metrics.mode=httptls" -}}
{{- end -}}
{{- with .Values.gate -}}
{{- if .enabled -}}
{{- if ne (empty .tlsSecret) (empty .caBundle) -}}
{{- fail "gate.tlsSecret and gate.caBundle go together" -}}
{{- end -}}
{{- if gt (len (compact (list .tlsSecret .certManager.enabled .openShiftServiceCA))) 1 -}}
{{- fail "choose one of gate.tlsSecret, gate.certManager.enabled and gate.openShiftServiceCA" -}}
{{- end -}}
{{- if eq (include "gate.webhookPort" $) (include "gate.healthPort" $) -}}
{{- fail "gate.webhookPort and gate.healthPort must differ" -}}
{{- end -}}
{{- end -}}
{{- end -}}
