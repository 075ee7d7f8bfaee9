const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

function start() {
  const [command, ...args] = workspace.getConfiguration("ntc").get("command");
  const documentSelector = [{ language: "ntc" }];
  client = new LanguageClient("ntc", "ntc", { command, args }, { documentSelector });
  return client.start();
}

// The server runs in the open folder, where a plugin's relative path names that folder's code.
exports.activate = (context) => {
  if (workspace.isTrusted) return start();
  context.subscriptions.push(workspace.onDidGrantWorkspaceTrust(start));
};

exports.deactivate = () => client?.stop();
