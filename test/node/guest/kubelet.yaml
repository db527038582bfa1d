apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
makeIPTablesUtilChains: false
clusterDNS: [127.0.0.1]
tlsCertFile: /node/serving.pem
tlsPrivateKeyFile: /node/serving.pem
authentication:
  anonymous: {enabled: false}
  webhook: {enabled: false}
  x509: {clientCAFile: /node/ca.crt}
authorization: {mode: AlwaysAllow}
# A volume that outgrows its limit is noticed sooner than after the usual minute.
volumeStatsAggPeriod: 10s
