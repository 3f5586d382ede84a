package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Device is a Node as a place for runs, and has the Node's name. The manager creates one for each
// Linux Node; declare it first to give it env. With spec.pool it stands for every Node that has a label.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=dev,categories=trysail
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Agent",type=string,JSONPath=`.status.conditions[?(@.type=="AgentAlive")].status`
// +kubebuilder:printcolumn:name="Runs",type=integer,JSONPath=`.status.runs`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Device struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// Spec says how runs here differ from runs elsewhere.
	// +optional
	Spec DeviceSpec `json:"spec,omitzero"`
	// Status says whether the device takes runs.
	// +optional
	Status DeviceStatus `json:"status,omitzero"`
}

// DeviceSpec says how runs on a device differ from runs elsewhere.
type DeviceSpec struct {
	// Env is set on every run here, in any namespace. A Secret is looked up in the run's namespace.
	// A node's own env overrides its pool's.
	// +listType=map
	// +listMapKey=name
	// +optional
	Env []corev1.EnvVar `json:"env,omitempty"`
	// Unschedulable keeps new runs away. Live ones go on.
	// +optional
	Unschedulable bool `json:"unschedulable,omitempty"`
	// Pool applies this spec to every Node with a label. A Node in several pools belongs to the first by name.
	// +optional
	Pool *Pool `json:"pool,omitempty"`
}

// Pool selects Nodes by one label.
type Pool struct {
	// Label is the label's key, such as karpenter.sh/nodepool.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`
	Label string `json:"label"`
	// Value is the label's value.
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`
	Value string `json:"value"`
}

// Contains reports whether a Node with these labels is in the pool.
func (p *Pool) Contains(labels map[string]string) bool { return labels[p.Label] == p.Value }

// DeviceStatus says whether a device takes runs.
type DeviceStatus struct {
	// ObservedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions: Ready, and for a node AgentAlive.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Runs counts the live runs here. It may lag by some seconds.
	// +optional
	Runs int32 `json:"runs"`
}

// DeviceList is a list of Devices.
// +kubebuilder:object:root=true
type DeviceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Device `json:"items"`
}

func init() { register(&Device{}, &DeviceList{}) }
