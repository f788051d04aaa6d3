// The SDK records a source-mapped stack for every promise that a workflow makes, to answer the UI's "Call
// Stack" tab. That was most of a workflow's cost, and the `progress` query says more. Without this limit V8
// takes no stacks. The build loads this file before the SDK freezes the workflows' globals.
Reflect.deleteProperty(Error, 'stackTraceLimit');
