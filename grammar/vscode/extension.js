const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const server = { command: workspace.getConfiguration("lpsdsl").get("command"), args: ["lsp"] };
  client = new LanguageClient("lpsdsl", server, { documentSelector: [{ language: "bm" }] });
  return client.start();
};

exports.deactivate = () => client?.stop();
